"""Export Supertonic 3 as static buckets for Axera's Pulsar2 compiler, or as dynamic graphs for a CPU."""

from typing import TYPE_CHECKING

from voxkiln.export.supertonic.options import (
    CompileOptions,
    ConvertOptions,
    ExportOptions,
    FetchOptions,
    StandInOptions,
)
from voxkiln.pipeline.recipes._shared import BuildKeys, score_and_verify
from voxkiln.pipeline.running.plan import EXPORT, Deferred, Plan, Stage
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.options import ExistingPath, narrowed
from voxkiln.train.importing.origin import STAND_IN

if TYPE_CHECKING:
    from voxkiln.export.supertonic import compilation, conversion, export, fetch
    from voxkiln.export.supertonic.stand_in import release
else:
    _MODULES = ("compilation", "conversion", "export", "fetch", "stand_in.release")
    compilation, conversion, export, fetch, release = (Deferred(f"voxkiln.export.supertonic.{m}") for m in _MODULES)


class Keys(BuildKeys, FetchOptions, ConvertOptions, ExportOptions):
    family = "supertonic"
    unrecorded = BuildKeys.unrecorded | {"pulsar2", "compiled"}

    stand_in: StandInOptions
    pulsar2: str | None
    compiled: ExistingPath | None


def stages(keys: Keys, plan: Plan) -> None:
    stand_in = static = compiled = baseline = None
    if keys.source == STAND_IN:
        stand_in = plan.add(Stage(STAND_IN, "export")).runs(release.write_stand_in, keys.stand_in)
    fetching = Stage("fetch", "export", cache="never")
    source = plan.add(fetching).runs(fetch.fetch, narrowed(FetchOptions, keys), stand_in=stand_in)
    if keys.format == "pulsar2":
        shapes, compiler = narrowed(ConvertOptions, keys), narrowed(CompileOptions, keys, work=f"{keys.out}/pulsar2")
        static = plan.add(Stage("convert", "export")).runs(conversion.convert, shapes, source=source)
        compiled = plan.add(Stage("compile")).runs(compilation.compile_graphs, compiler, static=static)
    elif keys.compiled:
        raise InputError("compiled= needs format=pulsar2.")
    bundle = plan.add(Stage(EXPORT, "export")).runs(
        export.export, narrowed(ExportOptions, keys), source=source, static=static, compiled=compiled
    )
    if static:
        dynamic = ExportOptions(format="onnx")
        baseline = plan.add(Stage("baseline", "export")).runs(export.export, dynamic, source=source)
    commands = {"pulsar2": keys.pulsar2} if keys.pulsar2 else {}
    score_and_verify(plan, keys, keys.format, bundle, baseline, commands=commands)
