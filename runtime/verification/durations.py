"""Make a graph speak at given durations. One duration that rounds the other way would shift all the later speech."""

from pathlib import Path
from typing import TYPE_CHECKING

from voxkiln.runtime.bundle.durations import roundings
from voxkiln.runtime.errors import ModelFault

if TYPE_CHECKING:
    import onnx

DURATIONS, PREDICTED = "durations", "predicted_durations"


def with_durations_input(model: "onnx.ModelProto", path: Path) -> "onnx.ModelProto":
    """The durations become an input, and those that the graph predicts become an output. Edits `model` in place."""
    from onnx import TensorProto, helper

    graph = model.graph
    found = roundings(model)
    if len(found) != 1:
        raise ModelFault(f"{path} rounds in {len(found)} places, where a speech model rounds only its durations.")
    rounding = graph.node[found[0]]
    given, rounding.output[0] = rounding.output[0], f"{PREDICTED}.float"
    # A graph may already have a value of the output's name.
    for node in graph.node:
        for names in (node.input, node.output):
            names[:] = [f"{name}.inner" if name == PREDICTED else name for name in names]
    for entry in graph.value_info:
        entry.name = f"{entry.name}.inner" if entry.name == PREDICTED else entry.name
    added = [
        helper.make_node("Identity", rounding.output, [PREDICTED]),
        helper.make_node("Shape", rounding.output, [f"{DURATIONS}.shape"]),
        helper.make_node("Reshape", [DURATIONS, f"{DURATIONS}.shape"], [given]),
    ]
    for node in reversed(added):
        graph.node.insert(found[0] + 1, node)
    graph.input.append(helper.make_tensor_value_info(DURATIONS, TensorProto.FLOAT, [None]))
    graph.output.append(helper.make_tensor_value_info(PREDICTED, TensorProto.FLOAT, None))
    return model
