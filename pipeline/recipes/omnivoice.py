"""Export OmniVoice as graphs for ONNX Runtime on WebGPU."""

from typing import TYPE_CHECKING, ClassVar

from voxkiln.export.omnivoice.bridge_cache import lay_out_for_the_bridge
from voxkiln.export.omnivoice.options import ExportOptions
from voxkiln.export.plan import EXPORT, Deferred, Plan, Stage
from voxkiln.export.sources import SourceOptions
from voxkiln.pipeline.recipes._shared import BuildKeys, score_and_verify
from voxkiln.runtime.options import narrowed

if TYPE_CHECKING:
    from voxkiln.export.omnivoice import export, fetch
else:
    export, fetch = Deferred("voxkiln.export.omnivoice.export"), Deferred("voxkiln.export.omnivoice.fetch")

# Their arithmetic, and their pass over the whole prompt at every step.
MAKERS_OWN = ExportOptions(precision="fp32", refresh=1)


class Keys(BuildKeys, SourceOptions, ExportOptions):
    family = "omnivoice"
    impossible_formats: ClassVar[dict[str, str]] = {
        "pulsar2": "OmniVoice attends over the whole prompt and a cache that grows with it, so it cannot be cut into "
        "the fixed tiles that the NPU needs. For that target, use a VITS voice or Supertonic"
    }


def stages(keys: Keys, plan: Plan) -> None:
    source = plan.add(Stage("fetch", "export", cache="never")).runs(fetch.fetch, narrowed(SourceOptions, keys))
    bundle = plan.add(Stage(EXPORT, "export")).runs(export.export, narrowed(ExportOptions, keys), source=source)
    baseline = plan.add(Stage("baseline", "export")).runs(export.export, MAKERS_OWN, source=source)
    plan.beside_bundle = lay_out_for_the_bridge
    score_and_verify(plan, keys, keys.format, bundle, baseline)
