"""A graph's layers: each stored weight, with the constants that are computed from it and the products that use them."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

from voxkiln.convert.graphs import fragile_nodes

# Smaller tensors are biases, gains and tables that cost nothing to keep.
FEWEST_VALUES = 2048


@dataclass
class Layer:
    weight: ir.Value
    # The constants computed from the weight that the rest of the graph reads. Often this is just the weight.
    derived: list[ir.Value] = field(default_factory=list)
    # The MatMul and Gemm nodes whose right operand is one of the derived constants.
    products: list[ir.Node] = field(default_factory=list)

    @property
    def values(self) -> NDArray[np.float32]:
        assert self.weight.const_value is not None
        return self.weight.const_value.numpy()


def find_layers(model: ir.Model) -> dict[str, Layer]:
    """The layers by their weights' names, in the order in which the graph first needs them."""
    # Each constant value, and the weights that it depends on.
    origins: dict[ir.Value, list[ir.Value]] = {
        value: [value] if _is_weight(value) else [] for value in model.graph.initializers.values()
    }
    layers: dict[str, Layer] = {}
    for node in model.graph:
        inputs = [value for value in node.inputs if value is not None]
        if all(value in origins for value in inputs) and not node.op_type.startswith("Random"):
            weights = list(dict.fromkeys(weight for value in inputs for weight in origins[value]))
            origins |= dict.fromkeys(node.outputs, weights)
            continue
        for value in inputs:
            for weight in origins.get(value, ()):
                layer = layers.setdefault(weight.name or "", Layer(weight))
                if value not in layer.derived:
                    layer.derived.append(value)
                if _is_product(node) and value is node.inputs[1] and len(origins[value]) == 1:
                    layer.products.append(node)
    return layers


def fragile_layers(model: ir.Model) -> set[str]:
    """The layers whose result is rounded, summed along time or turned into a phase."""
    fragile = fragile_nodes(model)
    return {name for name, layer in find_layers(model).items() if fragile.intersection(layer.weight.consumers())}


def downstream(model: ir.Model, names: Collection[str]) -> set[ir.Node]:
    """Every node that depends on one of the named values."""
    found: set[ir.Node] = set()
    for node in model.graph:
        if any(value and (value.name in names or value.producer() in found) for value in node.inputs):
            found.add(node)
    return found


def _is_weight(value: ir.Value) -> bool:
    tensor = value.const_value
    floats = tensor is not None and tensor.dtype == ir.DataType.FLOAT
    return floats and tensor is not None and len(tensor.shape) > 1 and tensor.size >= FEWEST_VALUES


def _is_product(node: ir.Node) -> bool:
    scaled = any(node.attributes.get_float(name, 1.0) != 1 for name in ("alpha", "beta"))
    return node.op_type in ("MatMul", "Gemm") and not scaled and not node.attributes.get_int("transA", 0)
