"""Export OmniVoice as graphs for ONNX Runtime on WebGPU."""

from typing import TYPE_CHECKING

from pydantic import NonNegativeInt

from voxkiln.export.omnivoice.bridge_cache import lay_out_for_the_bridge
from voxkiln.export.omnivoice.options import TRAITS, ExportOptions
from voxkiln.export.plan import Deferred, Plan, Stage
from voxkiln.export.sources import SourceOptions
from voxkiln.pipeline.recipes._keys import BuildKeys
from voxkiln.pipeline.recipes._shared import finished, score_and_verify
from voxkiln.runtime.options import narrowed

if TYPE_CHECKING:
    from voxkiln.export.omnivoice import export, fetch
else:
    export, fetch = Deferred("voxkiln.export.omnivoice.export"), Deferred("voxkiln.export.omnivoice.fetch")

# The baseline computes as the makers do: in fp32, with a pass over the whole prompt at every step.
MAKERS_OWN = ExportOptions(precision="fp32", refresh=1)


class Keys(BuildKeys, SourceOptions):
    family = TRAITS

    refresh: NonNegativeInt


def stages(keys: Keys, plan: Plan) -> None:
    source = plan.add(Stage("fetch", "export", cache="never")).runs(fetch.fetch, narrowed(SourceOptions, keys))
    graphs = plan.add(Stage("graphs", "export")).runs(export.export, narrowed(ExportOptions, keys), source=source)
    bundle = finished(plan, keys, graphs)
    baseline = plan.add(Stage("baseline", "export")).runs(export.export, MAKERS_OWN, source=source)
    plan.beside_bundle = lay_out_for_the_bridge
    score_and_verify(plan, keys, bundle, baseline)
