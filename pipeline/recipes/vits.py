"""Export an existing VITS checkpoint or published voice."""

from typing import TYPE_CHECKING

from voxkiln.export.vits.options import ExportOptions, FetchOptions
from voxkiln.pipeline.recipes._shared import BuildKeys, export_stage, reduced, score_and_verify
from voxkiln.pipeline.running.plan import Deferred, Plan, Stage
from voxkiln.pipeline.stages.precision_options import REDUCED, Budget
from voxkiln.runtime.options import narrowed

if TYPE_CHECKING:
    from voxkiln.export.vits import export, fetch
else:
    export, fetch = Deferred("voxkiln.export.vits.export"), Deferred("voxkiln.export.vits.fetch")


class Keys(BuildKeys, FetchOptions, ExportOptions, Budget):
    family = "vits"


def stages(keys: Keys, plan: Plan) -> None:
    source = plan.add(Stage("fetch", cache="never")).runs(fetch.fetch, narrowed(FetchOptions, keys))
    bundle = plan.add(export_stage(keys.precision)).runs(export.export, narrowed(ExportOptions, keys), source=source)
    bundle, baseline = reduced(plan, bundle, keys.precision, keys), None
    if keys.precision in REDUCED:
        baseline = plan.add(Stage("baseline", "export")).runs(export.export, ExportOptions(fast=False), source=source)
    score_and_verify(plan, keys, keys.format, bundle, baseline)
