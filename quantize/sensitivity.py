"""Measure what each layer loses in int8 while the others stay in float. Each measurement loads the graph once."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Protocol

import numpy as np
import onnx_ir as ir

from voxkiln.convert.graphs import prune, values_by_name
from voxkiln.convert.writers import Builder
from voxkiln.quantize.forms import Balance, Floats, as_int8, multiply_in_int8
from voxkiln.quantize.layers import Layer, find_layers
from voxkiln.runtime.bundle.probes import Tensors
from voxkiln.runtime.console import progress
from voxkiln.runtime.targets.cpu import Cpu


class Trial(Protocol):
    """A graph, loaded and ready to speak the calibration inputs."""

    def outputs(self) -> Iterable[Tensors]:
        """The graph's outputs for each calibration input."""

    def damage(self, more_inputs: Tensors | None = None) -> float:
        """The worst error over all inputs, in the budget's unit. With `more_inputs`, only the first input is run."""


TrialLoader = Callable[[ir.Model], Trial]


def calibrate(
    model: ir.Model, names: Sequence[str], load_trial: TrialLoader
) -> tuple[dict[str, Balance], dict[str, float]]:
    """For each named layer's products: their balance, and how many rows they multiply in all."""
    watched = model.clone()
    layers = find_layers(watched)
    watches: dict[str, list[tuple[str, str]]] = {name: [] for name in names}
    for name in names:
        for node in layers[name].products:
            build = Builder(node, "watch")
            sizes = build.op("Abs", node.inputs[0])
            if build.opset < 18:
                largest = build.op("ReduceMax", sizes, axes=[-2])
            else:
                largest = build.op("ReduceMax", sizes, build.constant([-2], np.int64))
            watched.graph.outputs.extend([largest, count := build.op("Size", sizes)])
            watches[name].append((largest.name or "", count.name or ""))
    runs = list(load_trial(watched).outputs())
    balances, rows = {}, {}
    for name in names:
        node = layers[name].products[0]
        assert node.inputs[1] is not None
        (right,) = evaluated([node.inputs[1]]).values()
        right = right.T if node.attributes.get_int("transB", 0) else right
        seen = [run[largest] for run in runs for largest, _ in watches[name]]
        if right.ndim == 2:
            seen = [part.reshape(-1, len(right)).max(axis=0, keepdims=True) for part in seen]
        balances[name] = Balance.of(np.max(seen, axis=0), right)
        rows[name] = sum(int(runs[0][count]) for _, count in watches[name]) / seen[0].size
    return balances, rows


def storage_damage(model: ir.Model, names: Sequence[str], load_trial: TrialLoader) -> dict[str, float]:
    """The constants that come from these weights become inputs, so that each layer's can be swapped in turn."""
    layers, opened = find_layers(model), model.clone()
    derived = list(dict.fromkeys(value for name in names for value in layers[name].derived))
    exact = {name: array for value in derived for name, array in evaluated([value]).items()}
    values = values_by_name(opened)
    for name, array in exact.items():
        opened.graph.inputs.append(given := ir.val(f"{name}/given", ir.DataType.FLOAT, array.shape))
        values[name].replace_all_uses_with(given)
    prune(opened)
    trial, damage = load_trial(opened), {}
    for name in progress(names, "weights tried in int8", len(names)):
        inputs = exact | _rounded_constants(layers[name])
        damage[name] = trial.damage({f"{key}/given": array for key, array in inputs.items()})
    return damage


def arithmetic_damage(model: ir.Model, balances: Mapping[str, Balance], load_trial: TrialLoader) -> dict[str, float]:
    """Each product becomes an If between its two forms, and an input says which layer takes the second."""
    switched = model.clone()
    layers = find_layers(switched)
    switched.graph.inputs.append(chosen := ir.val("layer_in_int8", ir.DataType.INT64, []))
    for number, (name, balance) in enumerate(balances.items()):
        for node in layers[name].products:
            branches = {side: _branch_graph(node, side) for side in ("then_branch", "else_branch")}
            twin = branches["then_branch"][0]
            multiply_in_int8(twin, balance, Builder(twin, "int8"), {})
            branches["then_branch"].remove(twin, safe=True)
            build = Builder(node, "switch")
            picked = build.op("Equal", chosen, build.constant(number, np.int64))
            build.replace(node.outputs[0], build.op("If", picked, **branches))
            switched.graph.remove(node, safe=True)
    trial, numbered = load_trial(switched), progress(enumerate(balances), "products tried in int8", len(balances))
    return {name: trial.damage({"layer_in_int8": np.array(number)}) for number, name in numbered}


def evaluated(constants: Sequence[ir.Value]) -> dict[str, Floats]:
    stored = {value.name or "": value.const_value.numpy() for value in constants if value.const_value is not None}
    if computed := [value for value in constants if value.const_value is None]:
        assert computed[0].graph is not None
        part = ir.Model(ir.convenience.extract(computed[0].graph, [], computed), ir_version=9)
        stored |= Cpu().open(ir.to_proto(part).SerializeToString()).run({})
    return stored


def _rounded_constants(layer: Layer) -> dict[str, Floats]:
    codes, scales = as_int8(layer.values)
    original, layer.weight.const_value = layer.weight.const_value, ir.tensor(codes * scales, name=layer.weight.name)
    try:
        return evaluated(layer.derived)
    finally:
        layer.weight.const_value = original


def _branch_graph(node: ir.Node, label: str) -> ir.Graph:
    result = ir.val(f"{node.outputs[0].name}/{label}", ir.DataType.FLOAT)
    twin = ir.Node("", node.op_type, node.inputs, node.attributes.values(), outputs=[result], name=result.name)
    assert node.graph is not None
    return ir.Graph([], [result], nodes=[twin], name=result.name, opset_imports=node.graph.opset_imports)
