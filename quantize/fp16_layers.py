"""Choose the convolutions that can compute in fp16, by simulating how a shader rounds.

A shader keeps its running sum in fp16 too, so a long sum of terms that cancel loses most. A CPU hides that loss. A
GPU would show it, but the choice of layers, and so the file, would then differ from one machine to the next.
"""

import math
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

from voxkiln.convert.comparison import evaluate
from voxkiln.convert.graphs import attribute, constant, names, operand, prune, serialise
from voxkiln.convert.writers import Builder
from voxkiln.quantize.fp16 import FLOAT, HALF, LARGEST
from voxkiln.runtime.bundle.probes import Tensors
from voxkiln.runtime.console import progress
from voxkiln.runtime.targets.cpu import Cpu

Floats = NDArray[np.float32]
# Other speech may be louder than the sample, and must not overflow.
HEADROOM = 16


def harmless_in_fp16(
    model: ir.Model, sample: Tensors, distance: Callable[[Floats, Floats], float], budget: float
) -> tuple[list[str], dict[str, float]]:
    """The convolutions that together stay within `budget`, and what each costs alone: infinity if it might overflow.

    A convolution is named by its output. `distance` compares the graph's first output before and after.
    """
    nodes = {node.outputs[0].name or "": node for node in _convolutions(model)}
    signals = names(value for node in nodes.values() for value in node.inputs[:1] if value is not None)
    values = next(evaluate(model, [*signals, *nodes], [sample])) if nodes else {}
    errors, work = {}, {}
    for (name, node), signal in progress(zip(nodes.items(), signals, strict=True), "simulating fp16", len(nodes)):
        if max(np.abs(values[each]).max() for each in (signal, name)) < LARGEST / HEADROOM:
            errors[name] = rounded_convolution(node, values[signal]) - values[name]
            work[name] = values[name].size * _weights(node)[0][0].size
    graph = Cpu().open_for_one_core(serialise(_with_error_inputs(model, nodes)))

    def output(chosen: Collection[str]) -> Floats:
        added = {f"{name}/error": errors[name] if name in chosen else np.zeros((1, 1, 1), "f4") for name in nodes}
        return next(iter(graph.run({**sample, **added}).values()))

    exact = output(())
    damage = {name: round(distance(exact, output([name])), 3) for name in errors}
    damage = {name: cost for name, cost in damage.items() if np.isfinite(cost)}
    chosen: list[str] = []
    # Independent errors add as squares.
    for name in sorted(damage, key=lambda name: damage[name] ** 2 / work[name]):
        if damage[name] <= budget and distance(exact, output([*chosen, name])) <= budget:
            chosen.append(name)
    return chosen, {name: damage.get(name, math.inf) for name in nodes}


def compute_in_fp16(model: ir.Model, chosen: Collection[str]) -> ir.Model:
    """A copy in which those convolutions store and compute in fp16. What lies between them stays in fp32."""
    edited = model.clone()
    for node in [node for node in _convolutions(edited) if node.outputs[0].name in chosen]:
        build = Builder(node, "fp16")
        weights = [build.constant(array, np.float16) for array in _weights(node)]
        attributes = {name: item.value for name, item in node.attributes.items()}
        result = build.op("Conv", build.op("Cast", node.inputs[0], to=HALF), *weights, **attributes)
        build.replace(node.outputs[0], build.op("Cast", result, to=FLOAT))
    prune(edited)
    return edited


def rounded_convolution(node: ir.Node, signal: Floats) -> Floats:
    """Every operand and every partial sum is rounded to fp16, tap by tap and channel by channel."""
    weight, *bias = (array.astype(np.float16).astype(np.float32) for array in _weights(node))
    (dilation,), taps = attribute(node, "dilations", [1]), weight.shape[2]
    padded = np.pad(signal[0].astype(np.float16).astype(np.float32), [(0, 0), attribute(node, "pads", [0, 0])])
    length = padded.shape[1] - dilation * (taps - 1)
    total, term = np.zeros((2, len(weight), length), np.float32)
    for tap, channel in np.ndindex(taps, weight.shape[1]):
        total += np.outer(weight[:, channel, tap], padded[channel, tap * dilation :][:length], out=term)
        _round_to_eleven_bits(total)
    return np.asarray((total + bias[0][:, None] if bias else total).astype(np.float16), np.float32)[None]


def _round_to_eleven_bits(values: Floats) -> None:
    """In place, and several times faster than numpy's own cast."""
    bits = values.view(np.uint32)
    bits += 0x1000
    bits &= 0xFFFFE000


def _convolutions(model: ir.Model) -> list[ir.Node]:
    """The convolutions that `rounded_convolution` can simulate."""
    return [
        node
        for node in model.graph
        if node.op_type == "Conv"
        and (attribute(node, "group", 1), attribute(node, "auto_pad", "NOTSET")) == (1, "NOTSET")
        and list(attribute(node, "strides", [1])) == [1]
        and all(constant(value) is not None for value in node.inputs[1:] if value is not None)
        and _weights(node)[0].ndim == 3
    ]


def _weights(node: ir.Node) -> list[NDArray[Any]]:
    return [array for index in (1, 2) if (array := constant(operand(node, index))) is not None]


def _with_error_inputs(model: ir.Model, outputs: Collection[str]) -> ir.Model:
    edited = model.clone()
    for node in [node for node in edited.graph if node.outputs[0].name in outputs]:
        exact = node.outputs[0]
        edited.graph.inputs.append(error := ir.val(f"{exact.name}/error", FLOAT, ir.Shape([None] * 3)))
        rough = ir.val(f"{exact.name}/rough", FLOAT)
        exact.replace_all_uses_with(rough, replace_graph_outputs=True)
        edited.graph.insert_after(node, ir.node("Add", [exact, error], outputs=[rough]))
    return edited
