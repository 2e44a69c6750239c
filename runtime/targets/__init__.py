"""A target opens and runs graphs. Each module here is one target, and exposes its class as `TARGET`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from numpy.typing import NDArray

from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.bundle.probes import Tensors
from voxkiln.runtime.errors import InputError, TargetUnavailable
from voxkiln.runtime.extras import require_extra
from voxkiln.runtime.native.layer_plan import LayerBlock
from voxkiln.runtime.plugins import find_plugin

if TYPE_CHECKING:
    from onnx import ModelProto


class Graph(ABC):
    # The most frames that it takes at once. None for any number.
    longest: int | None = None

    @abstractmethod
    def run(self, inputs: Tensors) -> dict[str, NDArray[Any]]:
        """Every output, by name."""

    def run_resident(self, inputs: Mapping[str, Any], fetch: Collection[str]) -> dict[str, Any]:
        """Like `run`, but outputs not in `fetch` may stay on the device, as inputs for this target's later runs."""
        return self.run(inputs)


@dataclass(frozen=True)
class Cut(Graph):
    """A bundle's graph in pieces, of which the parts run on a target's own kernels."""

    front: Graph
    # The front's outputs.
    cuts: Sequence[str]
    parts: Sequence[tuple[Graph, LayerBlock]]
    tail: Graph | None
    # Of the parts, so that the cores are full.
    runs_at_once: int = 1

    def run(self, inputs: Tensors) -> dict[str, NDArray[Any]]:
        values = self.front.run(inputs)
        for graph, _ in self.parts:
            values = graph.run({**inputs, **values})
        return self.tail.run(values) if self.tail else values


class Target(ABC):
    """Constructing one raises TargetUnavailable, with the cure, where the machine lacks it."""

    @abstractmethod
    def describe(self) -> str:
        """The runtime's version and the device, for reports."""

    def accept(self, bundle: Bundle) -> None:  # noqa: B027 - most take any bundle that is planned for them
        """Raise TargetUnavailable if the bundle lacks the files that this target runs."""

    def close(self) -> None:  # noqa: B027 - most targets hold nothing
        """Release processes and devices."""


class GraphTarget(Target):
    # Whether it rounds a float graph to integers. Checks take their measures and limits from this.
    quantises: ClassVar[bool] = False

    @abstractmethod
    def open(self, model: Path | bytes) -> Graph:
        """Load a model file, or a serialised graph that an engine derived from one."""

    def open_bundled(self, bundle: Bundle, file: str) -> Graph:
        """Load a bundle's float graph, or the form of it that this target runs."""
        return self.open(bundle.file(file))

    def open_cut(self, bundle: Bundle, edit: "Callable[[ModelProto, Path], ModelProto] | None" = None) -> Cut | None:
        """None for a target that runs a graph whole. `edit` is applied first, and must always be the same."""
        return None

    def open_on_host(self, model: Path | bytes) -> Graph:
        """Load a model on the processor that drives the device."""
        from voxkiln.runtime.targets.cpu import Cpu

        return Cpu().open(model)

    @property
    def runs_at_once(self) -> int:
        """How many runs of a graph from `open_for_one_core` keep the device busy."""
        return 1

    def open_for_one_core(self, model: Path | bytes) -> Graph:
        return self.open(model)


def version_for_target(name: str, library: str) -> str:
    """Of a library in the extra that has the target's name."""
    try:
        return require_extra(name, f"Target {name}")[library]
    except InputError as error:
        raise TargetUnavailable(str(error)) from None


def target_class(name: str) -> type[Target]:
    found: type[Target] = find_plugin(__name__, "target", name).TARGET
    return found
