"""A target opens and runs graphs. Each module here is one target, and exposes its class as `TARGET`."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, TypeVar

from numpy.typing import NDArray

from voxkiln.runtime.errors import InputError
from voxkiln.runtime.plugins import find_plugin
from voxkiln.runtime.probes import Tensors


class Graph(ABC):
    @abstractmethod
    def run(self, inputs: Tensors) -> dict[str, NDArray[Any]]:
        """Every output, by name."""

    def run_resident(self, inputs: Mapping[str, Any], fetch: Collection[str]) -> dict[str, Any]:
        """Like `run`, but outputs not in `fetch` may stay on the device, as inputs for this target's later runs."""
        return self.run(inputs)


class Target(ABC):
    """Constructing one raises TargetUnavailable, with the cure, where the machine lacks it."""

    @abstractmethod
    def describe(self) -> str:
        """The runtime's version and the device, for reports."""

    def close(self) -> None:  # noqa: B027 - most targets hold nothing
        """Release processes and devices."""


class GraphTarget(Target):
    @abstractmethod
    def open(self, model: Path | bytes) -> Graph:
        """Load a model file, or a serialised graph that an engine derived from one."""

    def open_on_host(self, model: Path | bytes) -> Graph:
        """Load a model that the device cannot run, on the processor that drives the device."""
        return self.open(model)


TargetT = TypeVar("TargetT", bound=Target)


def target_class(name: str) -> type[Target]:
    found: type[Target] = find_plugin(__name__, "target", name).TARGET
    return found


class Placement:
    """Where graphs run: `webgpu` for all of them, or `webgpu,encoder=cpu` to move one."""

    def __init__(self, spec: str, default: str) -> None:
        self.name = spec
        self.main = default
        self.by_graph: dict[str, str] = {}
        for part in spec.split(","):
            graph, _, target = part.strip().rpartition("=")
            if graph:
                self.by_graph[graph] = target
            else:
                self.main = target
        self._classes = {name: target_class(name) for name in (self.main, *self.by_graph.values())}
        self._started: dict[str, Target] = {}

    @property
    def names(self) -> list[str]:
        return list(self._classes)

    def start(self) -> None:
        self._started = {name: kind() for name, kind in self._classes.items()}

    def name_for(self, graph: str) -> str:
        return self.by_graph.get(graph, self.main)

    def target(self, graph: str, kind: type[TargetT]) -> TargetT:
        """The target for one graph, which has to be of the kind that can run it."""
        target = self._started[self.name_for(graph)]
        if not isinstance(target, kind):
            raise InputError(f"Target {self.name_for(graph)} cannot run the {graph} graph. Choose another.")
        return target

    def open(self, graph: str, model: Path | bytes) -> Graph:
        return self.target(graph, GraphTarget).open(model)  # type: ignore[type-abstract]

    def describe(self) -> str:
        return "; ".join(target.describe() for target in self._started.values())

    def close(self) -> None:
        while self._started:
            self._started.popitem()[1].close()
