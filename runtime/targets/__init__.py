"""A target opens and runs graphs. Each module here is one target, and exposes its class as `TARGET`."""

import os
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from voxkiln.runtime.bundle.probes import Tensors
from voxkiln.runtime.errors import InputError, TargetUnavailable
from voxkiln.runtime.extras import require_extra
from voxkiln.runtime.plugins import find_plugin

# One sentence has no work for more.
MOST_THREADS = 8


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


def stated_threads() -> int | None:
    text = os.environ.get("VOXKILN_THREADS", "").strip() or "0"
    if not text.isdecimal():
        raise InputError(f"VOXKILN_THREADS={text} is not a whole number. Unset it for one thread a core.")
    return int(text) or None


def thread_count() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return stated_threads() or min(usable or 1, MOST_THREADS)


def target_class(name: str) -> type[Target]:
    found: type[Target] = find_plugin(__name__, "target", name).TARGET
    return found


class Placement:
    """Where graphs run: `webgpu` for all of them, or `webgpu,encoder=cpu` to move one."""

    def __init__(self, spec: str, default: str, commands: Mapping[str, str] | None = None) -> None:
        """`commands` says, by target, how to start one that is another program."""
        self.name = spec
        self._commands = commands or {}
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
        for name, kind in self._classes.items():
            arguments = [self._commands[name]] if name in self._commands else []
            self._started[name] = kind(*arguments)

    def name_for(self, graph: str) -> str:
        return self.by_graph.get(graph, self.main)

    def target(self, graph: str) -> Target:
        return self._started[self.name_for(graph)]

    def graph_target(self, graph: str) -> GraphTarget:
        if not isinstance(target := self.target(graph), GraphTarget):
            raise InputError(f"Target {self.name_for(graph)} cannot run the {graph} graph. Choose another.")
        return target

    def open(self, graph: str, model: Path | bytes) -> Graph:
        return self.graph_target(graph).open(model)

    def describe(self) -> str:
        return "; ".join(target.describe() for target in self._started.values())

    def close(self) -> None:
        while self._started:
            self._started.popitem()[1].close()
