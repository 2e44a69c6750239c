"""Where a bundle can run, and where each of its graphs does."""

from collections.abc import Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from voxkiln.runtime.bundle.graph_spec import GraphSpec
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.bundle.probes import Tensors
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.targets import Graph, GraphTarget, Target, target_class
from voxkiln.runtime.targets._axmodel import read_ports
from voxkiln.runtime.wrappers import Bucketed, Recording


@dataclass(frozen=True)
class TargetPlan:
    # Verify tries these. Passing on one of them earns the verdict "verified".
    made_for: tuple[str, ...]
    # As good a proof, but tried only when named.
    on_request: tuple[str, ...] = ()
    # These show what to expect, and prove nothing.
    previews: tuple[str, ...] = ()
    # Where the bundle speaks when no target is named. Verify always tries it.
    default: str = "cpu"

    @property
    def proofs(self) -> tuple[str, ...]:
        return (*self.made_for, *self.on_request)

    @property
    def supported(self) -> list[str]:
        return list(dict.fromkeys((self.default, *self.proofs, *self.previews)))


# By back end. No family has a say in this.
PLANS = {
    "onnx": TargetPlan(("cpu",), on_request=("cuda", "native")),
    # Graphs on their way to a back end.
    "float": TargetPlan(()),
    "webgpu": TargetPlan(("webgpu",), on_request=("chromium",)),
    "pulsar2": TargetPlan(("pulsar2", "axera"), previews=("u16",)),
    "audiocpp": TargetPlan(("audiocpp",)),
    "crispasr": TargetPlan(("ggml",)),
}


class Placement:
    """Where graphs run: `webgpu` for all of them, or `webgpu,encoder=cpu` to move one."""

    def __init__(self, spec: str, default: str, commands: Mapping[str, str] | None = None) -> None:
        """`commands` says, by target, how to start one that is another program."""
        self.name = spec
        self._commands = commands or {}
        self.main = self.default = default
        # While this is a dict, it gets the inputs of every device graph that `load` opens, by file.
        self.recorded: dict[str, list[Tensors]] | None = None
        self.by_graph: dict[str, str] = {}
        for part in spec.split(","):
            graph, _, target = part.strip().rpartition("=")
            if graph:
                self.by_graph[graph] = target
            else:
                self.main = target
        self._classes = {name: target_class(name) for name in (self.main, *self.by_graph.values())}
        self._started: dict[str, Target] = {}
        self._open = ExitStack()

    @property
    def names(self) -> list[str]:
        return list(self._classes)

    def start(self) -> None:
        """All of its targets, or none."""
        with ExitStack() as stack:
            for name, kind in self._classes.items():
                arguments = [self._commands[name]] if name in self._commands else []
                self._started[name] = stack.enter_context(closing(kind(*arguments)))
            self._open = stack.pop_all()

    def accept(self, bundle: Bundle) -> None:
        for target in self._started.values():
            target.accept(bundle)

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

    def open_on_host(self, model: Path | bytes) -> Graph:
        return self.graph_target("host").open_on_host(model)

    def load(self, bundle: Bundle, spec: GraphSpec) -> Graph:
        """A bundle's graph, which behaves like its float form whatever a back end has made of it."""
        if spec.role == "host":
            graph = self.open_on_host(bundle.file(spec.file))
        else:
            graph = self.graph_target(spec.name).open_bundled(bundle, spec.file)
            if self.recorded is not None:
                graph = Recording(graph, self.recorded.setdefault(spec.file, []))
        port = read_ports(bundle.file(spec.file))[0].get(spec.frames_input) if spec.frames_input else None
        # A dynamic axis reads as 0.
        return Bucketed(graph, spec, port.shape[-1]) if port and port.shape[-1] else graph

    def quantises(self, graph: str) -> bool:
        return self.graph_target(graph).quantises

    def describe(self) -> str:
        return "; ".join(target.describe() for target in self._started.values())

    def close(self) -> None:
        self._open.close()
