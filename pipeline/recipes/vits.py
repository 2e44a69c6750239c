"""Export an existing VITS checkpoint or published voice."""

from pathlib import Path
from typing import TYPE_CHECKING, Self

from voxkiln.export.plan import Deferred, Plan, Stage
from voxkiln.export.speaking import FinaliseOptions
from voxkiln.export.vits.options import TRAITS, ExportOptions, FetchOptions, VitsExportKeys
from voxkiln.pipeline.recipes._keys import BuildKeys
from voxkiln.pipeline.recipes._shared import finished, score_and_verify
from voxkiln.runtime.options import narrowed

if TYPE_CHECKING:
    from voxkiln.export.vits import export, fetch, finalising
else:
    export, fetch, finalising = (Deferred(f"voxkiln.export.vits.{name}") for name in ("export", "fetch", "finalising"))

# A baseline is exported only to be compared with, so it is never refused for the version of its phonemizer.
PLAIN = ExportOptions(fast=False, allow_phonemizer_change=True)


class VoiceKeys(BuildKeys, VitsExportKeys):
    family = TRAITS

    def with_speaking_of_source(self) -> Self:
        """A voice may also come as a checkpoint or from the hub, so its exporter finds what the source had."""
        return self


class Keys(VoiceKeys, FetchOptions):
    pass


def stages(keys: Keys, plan: Plan) -> None:
    source = plan.add(Stage("fetch", cache="never")).runs(fetch.fetch, narrowed(FetchOptions, keys))
    bundle, baseline = exported(keys, plan, source), None
    if keys.precision != "fp32" or keys.graphs != "whole":
        baseline = plain_baseline(plan, source, FinaliseOptions(lexicon=keys.lexicon, speed=keys.speed))
    score_and_verify(plan, keys, bundle, baseline)


def exported(keys: VoiceKeys, plan: Plan, source: Path) -> Path:
    options = narrowed(ExportOptions, keys, split=keys.graphs != "whole")
    floats = plan.add(Stage("float", "export")).runs(export.export, options, source=source)
    return finished(plan, keys, floats, finalising.VitsFinaliser.run)


def plain_baseline(plan: Plan, source: Path, speaking: FinaliseOptions) -> Path:
    floats = plan.add(Stage("float_baseline", "export")).runs(export.export, PLAIN, source=source)
    return plan.add(Stage("baseline", "export")).runs(
        finalising.VitsFinaliser.run, speaking, bundle=floats, graphs=floats
    )
