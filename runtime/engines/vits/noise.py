"""Derive from a VITS graph one that takes its noise as input, which makes speech repeatable."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from voxkiln.runtime.errors import ModelFault

if TYPE_CHECKING:
    import onnx

# In the order that the graph draws them.
NOISE_INPUTS = ("duration_noise", "latent_noise")
# Enough for 192 channels at 8 frames an id. Slower speech reuses the pool from its start.
LATENT_NOISE_PER_ID = 192 * 8


def draw_noise(generator: np.random.Generator, id_count: int) -> dict[str, NDArray[np.float32]]:
    sizes = (2 * id_count, LATENT_NOISE_PER_ID * id_count)
    return {
        name: generator.standard_normal(size, dtype=np.float32) for name, size in zip(NOISE_INPUTS, sizes, strict=True)
    }


def with_noise_inputs(model: "onnx.ModelProto", path: Path) -> "onnx.ModelProto":
    """Each random [batch, channels, time] tensor is instead read from a flat pool, one frame after another.

    The frame count is not known before the run, so the pool cannot have the tensor's shape. Reading by
    frame keeps the noise of early frames the same when two models disagree about the length. Edits `model` in place.
    """
    from onnx import TensorProto, helper, numpy_helper

    graph = model.graph
    draws = sum(node.op_type == "RandomNormalLike" for node in graph.node)
    if draws != len(NOISE_INPUTS):
        raise ModelFault(f"{path} has {draws} random-noise nodes, where a VITS voice has 2.")
    pools = iter(NOISE_INPUTS)
    nodes: list[onnx.NodeProto] = []
    for node in graph.node:
        nodes += (
            _read_pool(next(pools), node.input[0], node.output[0]) if node.op_type == "RandomNormalLike" else [node]
        )
    del graph.node[:]
    graph.node.extend(nodes)
    graph.input.extend(helper.make_tensor_value_info(name, TensorProto.FLOAT, [None]) for name in NOISE_INPUTS)
    constants = {"noise.zero": 0, "noise.one": 1, "noise.time_major": [0, 2, 1]}
    graph.initializer.extend(
        numpy_helper.from_array(np.array(value, np.int64), name) for name, value in constants.items()
    )
    return model


def _read_pool(pool: str, like: str, output: str) -> "list[onnx.NodeProto]":
    from onnx import helper

    node = helper.make_node
    return [
        node("Shape", [like], [f"{pool}.shape"]),
        node("Gather", [f"{pool}.shape", "noise.time_major"], [f"{pool}.frames_first"]),
        node("Size", [like], [f"{pool}.needed"]),
        node("Size", [pool], [f"{pool}.size"]),
        node("Range", ["noise.zero", f"{pool}.needed", "noise.one"], [f"{pool}.positions"]),
        node("Mod", [f"{pool}.positions", f"{pool}.size"], [f"{pool}.wrapped"]),
        node("Gather", [pool, f"{pool}.wrapped"], [f"{pool}.flat"]),
        node("Reshape", [f"{pool}.flat", f"{pool}.frames_first"], [f"{pool}.frames"]),
        node("Transpose", [f"{pool}.frames"], [output], perm=[0, 2, 1]),
    ]
