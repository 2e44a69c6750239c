"""Export Supertonic 3 as static buckets for Axera's Pulsar2 compiler, or as dynamic graphs for a CPU."""

from typing import TYPE_CHECKING

from voxkiln.export.backends import FloatOptions
from voxkiln.export.plan import Deferred, Plan, Stage
from voxkiln.export.supertonic.options import TRAITS, BucketKeys, ConvertOptions, FetchOptions, StandInOptions
from voxkiln.pipeline.recipes._keys import BuildKeys
from voxkiln.pipeline.recipes._shared import finished, score_and_verify
from voxkiln.runtime.bundle.origin import STAND_IN
from voxkiln.runtime.options import narrowed

if TYPE_CHECKING:
    from voxkiln.export.supertonic import conversion, export, fetch
    from voxkiln.export.supertonic.stand_in import release
else:
    _MODULES = ("conversion", "export", "fetch", "stand_in.release")
    conversion, export, fetch, release = (Deferred(f"voxkiln.export.supertonic.{m}") for m in _MODULES)


class Keys(BuildKeys, FetchOptions, BucketKeys):
    family = TRAITS

    stand_in: StandInOptions


def stages(keys: Keys, plan: Plan) -> None:
    stand_in = static = baseline = None
    if keys.source == STAND_IN:
        stand_in = plan.add(Stage(STAND_IN, "export")).runs(release.write_stand_in, keys.stand_in)
    fetching = Stage("fetch", "export", cache="never")
    source = plan.add(fetching).runs(fetch.fetch, narrowed(FetchOptions, keys), stand_in=stand_in)
    if keys.graphs == "static":
        shapes = narrowed(ConvertOptions, keys)
        static = plan.add(Stage("convert", "export")).runs(conversion.convert, shapes, source=source)
    options = FloatOptions(split=keys.graphs != "whole")
    floats = plan.add(Stage("float", "export")).runs(export.export, options, source=source, static=static)
    bundle = finished(plan, keys, floats)
    if static:
        baseline = plan.add(Stage("baseline", "export")).runs(export.export, FloatOptions(), source=source)
    score_and_verify(plan, keys, bundle, baseline)
