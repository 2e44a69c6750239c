"""Which target runs each graph of a bundle, and how a graph is opened there."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from voxkiln.runtime.bundle.durations import add_durations_output
from voxkiln.runtime.bundle.graph_spec import MASK, GraphSpec
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.bundle.onnx_file import Edit, read_onnx, read_with_weights
from voxkiln.runtime.bundle.probes import Tensors
from voxkiln.runtime.chain import Chain, Selecting, cut_at_marks, tile_marks
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.targets import Graph, GraphTarget, Target, target_class
from voxkiln.runtime.targets._axmodel import read_ports
from voxkiln.runtime.tiling import Tiled, TileStage
from voxkiln.runtime.windows import Windowed
from voxkiln.runtime.wrappers import Bucketed, Recording


class Placement:
    """Where graphs run: `webgpu` puts all of them there, and `webgpu,encoder=cpu` moves one of them."""

    def __init__(self, spec: str, default: str, commands: Mapping[str, str] | None = None) -> None:
        """For each target that is another program, `commands` may say how to start it."""
        self.name = spec
        self._commands = commands or {}
        self.main = self.default = default
        # Set this to a dict, and it collects the inputs of every device graph that `load` then opens, by file.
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
        self._loaded: dict[tuple[GraphSpec, Edit | None], Graph] = {}
        self._open = ExitStack()

    @property
    def names(self) -> list[str]:
        return list(self._classes)

    def start(self) -> None:
        """Start every target. If one fails to start, the others are closed again."""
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

    def load(self, bundle: Bundle, spec: GraphSpec, edit: Edit | None = None) -> Graph:
        """A bundle's graph, which behaves like its float form whatever a back end has made of it. It is opened once."""
        if (spec, edit) not in self._loaded:
            graph = self._opened(bundle, spec, edit)
            if self.recorded is not None and spec.role == "device":
                graph = Recording(graph, self.recorded.setdefault(spec.file, []))
            self._loaded[spec, edit] = _in_tiles(graph, spec, bundle) if spec.frames_input else graph
        return self._loaded[spec, edit]

    def load_chain(self, bundle: Bundle, specs: Sequence[GraphSpec], edit: Edit | None = None) -> Chain:
        """Graphs of which each feeds the next. `edit` is for the first."""
        first = self.load(bundle, specs[0], edit)
        graphs = [*first.graphs] if isinstance(first, Chain) else [first]
        for spec in specs[1:]:
            graph = self.load(bundle, spec)
            graph = Windowed(graph) if spec.in_windows else graph
            graphs.append(graph if spec.frames_input else Selecting(graph, spec.inputs))
        return Chain(graphs)

    def load_timed_chain(self, bundle: Bundle, specs: Sequence[GraphSpec], edit: Edit | None = None) -> Chain:
        """A chain that also gives its symbols' durations, if its first graph can."""
        return self.load_chain(bundle, [replace(specs[0], with_durations=True), *specs[1:]], edit)

    def _opened(self, bundle: Bundle, spec: GraphSpec, edit: Edit | None) -> Graph:
        path = bundle.file(spec.file)
        target = None if spec.role == "host" else self.graph_target(spec.name)
        if target and (graph := target.open_on_own_kernels(bundle, edit)):
            return graph
        content = None
        if edit or spec.with_durations or spec.may_mark_tiles:
            # In a bundle with a web page, the host's graph may keep its weights in parts.
            model = read_onnx(path) if target else read_with_weights(bundle, spec.file)
            model = edit(model, path) if edit else model
            has_durations = spec.with_durations and add_durations_output(model)
            if target and spec.may_mark_tiles and (marks := tile_marks(model, path)):
                return cut_at_marks(model, marks, target)
            content = model.SerializeToString() if edit or has_durations else None
            # The parsed model is as large as the file, and would otherwise stay in memory while the graph loads.
            del model
        if not target:
            return self.open_on_host(content or path)
        return target.open(content) if content else target.open_bundled(bundle, spec.file)

    def quantises(self, graph: str) -> bool:
        return self.graph_target(graph).quantises

    def describe(self) -> str:
        return "; ".join(target.describe() for target in self._started.values())

    def close(self) -> None:
        self._open.close()


def _in_tiles(graph: Graph, spec: GraphSpec, bundle: Bundle) -> Tiled:
    signal, ports = spec.frames_input or "", read_ports(bundle.file(spec.file))[0]
    # The length of a dynamic axis reads as 0.
    if fixed_length := ports[signal].shape[-1]:
        graph = Bucketed(graph, spec, fixed_length)
    conditions = tuple(name for name in ports if name not in (signal, MASK))
    return Tiled([TileStage(graph, signal, spec.receptive_field, conditions)])
