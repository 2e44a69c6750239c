"""The base classes of graph rewrites. `Rewriter` applies a rewrite and checks the result numerically."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import onnx_ir as ir
from numpy.typing import NDArray

from voxkiln.convert.graphs import describe, fragile_nodes
from voxkiln.convert.writers import Builder
from voxkiln.runtime.bundle.probes import Tensors

# Float32 rounding alone leaves about 120 dB after a deep network.
EXACT_SNR_DB = 100.0


class CannotRewrite(Exception):
    """Raised, before any edit, for a node that looks like a match and cannot be rewritten safely."""


@dataclass
class Matches:
    count: int = 0
    refusals: list[str] = field(default_factory=list)


class Rewrite(ABC):
    name: ClassVar[str]
    # The tolerance between the outputs before and after. Only a rewrite that approximates lowers it.
    smallest_snr_db: float = EXACT_SNR_DB

    @abstractmethod
    def edit(self, model: ir.Model) -> Matches:
        """Change `model` in place. Nodes that are left unused are removed afterwards."""

    def adapt(self, inputs: Tensors) -> Tensors:
        """The rewritten graph's inputs, given the original's."""
        return inputs

    def original_name(self, name: str) -> str:
        """What a value of the rewritten graph was called before."""
        return name

    def align(self, expected: NDArray[Any], actual: NDArray[Any]) -> NDArray[Any]:
        """The part of `actual` that corresponds to `expected`, for a rewrite that pads its values."""
        return actual


class NodeRewrite(Rewrite):
    """A rewrite that visits each node of one operator in the main graph."""

    op_type: ClassVar[str]

    def wants(self, node: ir.Node) -> bool:
        """False for a node that this rewrite does not concern. Such a node is neither a match nor a refusal."""
        return True

    @abstractmethod
    def rewrite(self, node: ir.Node, build: Builder) -> None:
        """Edit the graph around `node`, or raise CannotRewrite."""

    def edit(self, model: ir.Model) -> Matches:
        matches = Matches()
        for node in self._candidates(model):
            if not self.wants(node):
                continue
            try:
                self.rewrite(node, Builder(node, self.name))
                matches.count += 1
            except CannotRewrite as refusal:
                matches.refusals.append(f"{describe(node)}: {refusal}")
        return matches

    def _candidates(self, model: ir.Model) -> list[ir.Node]:
        return [node for node in model.graph if node.op_type == self.op_type and not node.domain]


class ShapedRewrite(NodeRewrite):
    """A rewrite for speed. It knows every value's shape on a typical input, and skips the `fragile_nodes`."""

    def __init__(self, shapes: Mapping[str, tuple[int, ...]]) -> None:
        self._shapes = shapes
        self.fragile: set[ir.Node] = set()

    def shape(self, value: ir.Value | None) -> tuple[int, ...]:
        assert value is not None
        return self._shapes[value.name or ""]

    def _candidates(self, model: ir.Model) -> list[ir.Node]:
        self.fragile = fragile_nodes(model)
        return [node for node in super()._candidates(model) if node not in self.fragile]
