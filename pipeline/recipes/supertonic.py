"""Export Supertonic 3 as static buckets for Axera's Pulsar2 compiler, or as dynamic graphs for a CPU."""

from typing import TYPE_CHECKING

from voxkiln.export.plan import EXPORT, Deferred, Plan, Stage
from voxkiln.export.supertonic.options import (
    PUBLISHED_NAMES,
    ConvertOptions,
    ExportOptions,
    FetchOptions,
    StandInOptions,
)
from voxkiln.pipeline.recipes._backends import CompilerKeys, compiled, for_webgpu
from voxkiln.pipeline.recipes._shared import score_and_verify
from voxkiln.runtime.bundle.origin import STAND_IN
from voxkiln.runtime.options import narrowed

if TYPE_CHECKING:
    from voxkiln.export.supertonic import conversion, export, fetch
    from voxkiln.export.supertonic.stand_in import release
else:
    _MODULES = ("conversion", "export", "fetch", "stand_in.release")
    conversion, export, fetch, release = (Deferred(f"voxkiln.export.supertonic.{m}") for m in _MODULES)


class Keys(CompilerKeys, FetchOptions, ConvertOptions, ExportOptions):
    family = "supertonic"

    stand_in: StandInOptions


def stages(keys: Keys, plan: Plan) -> None:
    stand_in = static = models = baseline = None
    if keys.source == STAND_IN:
        stand_in = plan.add(Stage(STAND_IN, "export")).runs(release.write_stand_in, keys.stand_in)
    fetching = Stage("fetch", "export", cache="never")
    source = plan.add(fetching).runs(fetch.fetch, narrowed(FetchOptions, keys), stand_in=stand_in)
    if keys.format == "pulsar2":
        shapes = narrowed(ConvertOptions, keys)
        static = plan.add(Stage("convert", "export")).runs(conversion.convert, shapes, source=source)
        models = compiled(plan, keys, static, PUBLISHED_NAMES)
    bundle = plan.add(Stage("float" if keys.format == "webgpu" else EXPORT, "export")).runs(
        export.export, narrowed(ExportOptions, keys), source=source, static=static, compiled=models
    )
    if keys.format == "webgpu":
        bundle = for_webgpu(plan, keys, bundle)
    if static:
        dynamic = ExportOptions(format="onnx")
        baseline = plan.add(Stage("baseline", "export")).runs(export.export, dynamic, source=source)
    score_and_verify(plan, keys, keys.format, bundle, baseline, commands=keys.commands)
