"""Export an existing VITS checkpoint or published voice."""

from pathlib import Path
from typing import TYPE_CHECKING

from voxkiln.export.backends.options import Pulsar2Options
from voxkiln.export.plan import Deferred, Plan, Stage
from voxkiln.export.speaking import SpeakingKeys
from voxkiln.export.vits.options import ExportOptions, FetchOptions
from voxkiln.pipeline.recipes._backends import CompilerKeys, PageKeys, for_pulsar2, for_webgpu
from voxkiln.pipeline.recipes._shared import export_stage, reduced, score_and_verify
from voxkiln.pipeline.stages.precision_options import REDUCED, Budget
from voxkiln.runtime.options import narrowed

if TYPE_CHECKING:
    from voxkiln.export.vits import export, fetch
else:
    export, fetch = Deferred("voxkiln.export.vits.export"), Deferred("voxkiln.export.vits.fetch")


class VoiceKeys(CompilerKeys, ExportOptions, Budget, Pulsar2Options, PageKeys):
    family = "vits"


class Keys(VoiceKeys, FetchOptions):
    pass


def stages(keys: Keys, plan: Plan) -> None:
    source = plan.add(Stage("fetch", cache="never")).runs(fetch.fetch, narrowed(FetchOptions, keys))
    bundle, baseline = exported(keys, plan, source), None
    if keys.precision in REDUCED or keys.format != "onnx":
        # The export has already been held to the phonemizer's version.
        plain = ExportOptions(fast=False, lexicon=keys.lexicon, speed=keys.speed, allow_phonemizer_change=True)
        baseline = plan.add(Stage("baseline", "export")).runs(export.export, plain, source=source)
    score_and_verify(plan, keys, keys.format, bundle, baseline, commands=keys.commands)


def exported(keys: VoiceKeys, plan: Plan, source: Path) -> Path:
    # The exporter sees to these, since it merges them with what the source declared.
    plan.release, plan.speaking = None, SpeakingKeys()
    first = export_stage(keys.precision) if keys.format == "onnx" else Stage("float", "export")
    bundle = plan.add(first).runs(export.export, narrowed(ExportOptions, keys), source=source)
    if keys.format == "onnx":
        return reduced(plan, bundle, keys.precision, keys)
    return (for_webgpu if keys.format == "webgpu" else for_pulsar2)(plan, keys, bundle)
