"""A target opens and runs graphs. Each module here is one target, and exposes its class as `TARGET`."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, ClassVar

from numpy.typing import NDArray

from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.bundle.onnx_file import Edit
from voxkiln.runtime.bundle.probes import Tensors
from voxkiln.runtime.errors import InputError, TargetUnavailable
from voxkiln.runtime.extras import require_extra
from voxkiln.runtime.plugins import find_plugin


class Graph(ABC):
    # The most frames that the graph takes at once, or None if it takes any number.
    longest: int | None = None

    @abstractmethod
    def run(self, inputs: Tensors) -> dict[str, NDArray[Any]]:
        """Every output, by name."""

    def run_resident(self, inputs: Mapping[str, Any], fetch: Collection[str]) -> dict[str, Any]:
        """Like `run`, but outputs not in `fetch` may stay on the device, as inputs for this target's later runs."""
        return self.run(inputs)


class Target(ABC):
    """The constructor raises TargetUnavailable, with the cure, if this machine lacks the target."""

    @abstractmethod
    def describe(self) -> str:
        """The runtime's version and the device, for reports."""

    def accept(self, bundle: Bundle) -> None:  # noqa: B027 - most take any bundle that is planned for them
        """Raise TargetUnavailable if the bundle lacks the files that this target runs."""

    def close(self) -> None:  # noqa: B027 - most targets hold nothing
        """Release processes and devices."""


class GraphTarget(Target):
    # Whether it rounds a float graph to integers. Verification chooses its tolerances by this.
    quantises: ClassVar[bool] = False
    has_own_kernels: ClassVar[bool] = False

    @abstractmethod
    def open(self, model: Path | bytes) -> Graph:
        """Load a model file, or a serialised graph that an engine derived from one."""

    def open_bundled(self, bundle: Bundle, file: str) -> Graph:
        """Load a bundle's float graph, or the form of it that this target runs."""
        return self.open(bundle.file(file))

    def open_on_own_kernels(self, bundle: Bundle, edit: Edit | None) -> Graph | None:
        """The bundle's model with its heavy layers on this target's own kernels, or None if the target has none."""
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
    """The installed version of a library in the install extra that is named after the target."""
    try:
        return require_extra(name, f"Target {name}")[library]
    except InputError as error:
        raise TargetUnavailable(str(error)) from None


def target_class(name: str) -> type[Target]:
    found: type[Target] = find_plugin(__name__, "target", name).TARGET
    return found
