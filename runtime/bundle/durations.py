"""Make a graph also give the duration of each of its input's symbols. Files are stored without that output."""

from typing import TYPE_CHECKING

from voxkiln.runtime.bundle.onnx_file import external_files

if TYPE_CHECKING:
    import onnx

# In frames.
SYMBOL_DURATIONS = "symbol_durations"


def roundings(model: "onnx.ModelProto") -> list[int]:
    """The places of the nodes that round. VITS and Kokoro round only their durations."""
    return [index for index, node in enumerate(model.graph.node) if node.op_type in ("Round", "Ceil")]


def can_give_durations(model: "onnx.ModelProto") -> bool:
    # An edited graph is opened from memory, where it would not find weights that are in other files.
    return len(roundings(model)) == 1 and not external_files(model)


def add_durations_output(model: "onnx.ModelProto") -> bool:
    """Edits `model` in place. Returns False if it is left as it was."""
    from onnx import TensorProto, helper

    if not can_give_durations(model):
        return False
    (place,) = roundings(model)
    copy = helper.make_node("Cast", model.graph.node[place].output, [SYMBOL_DURATIONS], to=TensorProto.FLOAT)
    model.graph.node.insert(place + 1, copy)
    model.graph.output.append(helper.make_tensor_value_info(SYMBOL_DURATIONS, TensorProto.FLOAT, None))
    return True
