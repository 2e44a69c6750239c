"""Store a family's plan for the `native` target."""

from pathlib import Path

from voxkiln.runtime.native.layer_plan import LAYER_PLAN, LayerPlan
from voxkiln.runtime.storage import sha256, write_json


def write_layer_plan(plan: LayerPlan, out: Path) -> dict[str, str]:
    """Returns its entry for the manifest's `side_files`."""
    content = plan.model_dump(mode="json", exclude_defaults=True)
    for part, written in zip(plan.parts, content["parts"], strict=True):
        written["layers"] = {name: {"op": part.layers[name].op, **layer} for name, layer in written["layers"].items()}
    write_json(out / LAYER_PLAN, content)
    return {LAYER_PLAN: sha256(out / LAYER_PLAN)}
