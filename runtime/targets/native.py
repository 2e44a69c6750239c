"""The heavy layers on voxkiln's own kernels, and the rest on ONNX Runtime, as a bundle's `native.json` says."""

import math
import platform
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import onnxruntime

from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.bundle.onnx_file import Edit
from voxkiln.runtime.chain import Chain, Selecting
from voxkiln.runtime.cores import thread_count
from voxkiln.runtime.errors import TargetUnavailable
from voxkiln.runtime.native import preparing
from voxkiln.runtime.native.convolving import Convolver
from voxkiln.runtime.native.layer_plan import LAYER_PLAN, LayerPlan, linears_of
from voxkiln.runtime.native.running import Layers
from voxkiln.runtime.targets import Graph
from voxkiln.runtime.targets.cpu import Cpu
from voxkiln.runtime.tiling import Tiled, TileStage

# The last stage has the longest signals. With this many frames at a time, they stay in the processor's cache.
CACHED_FRAMES = 96


class Native(Cpu):
    has_own_kernels = True

    def __init__(self) -> None:
        self._vectors, self._open = Convolver(1).vectors, ExitStack()
        self._plans: dict[Path, LayerPlan] = {}

    def accept(self, bundle: Bundle) -> None:
        self._plan_of(bundle)

    def open_on_own_kernels(self, bundle: Bundle, edit: Edit | None) -> Chain:
        return self.open_by_plan(bundle, self._plan_of(bundle), edit)

    def _plan_of(self, bundle: Bundle) -> LayerPlan:
        if (plan := self._plans.get(bundle.folder) or bundle.layer_plan()) is None:
            raise TargetUnavailable(
                f"Target native needs a {LAYER_PLAN}, which {bundle.folder} lacks. "
                "Use target cpu, or export it again as VITS or Kokoro, without fast=false."
            )
        return self._plans.setdefault(bundle.folder, plan)

    def open_by_plan(self, bundle: Bundle, plan: LayerPlan, edit: Edit | None) -> Chain:
        # Two tiles side by side never wait for each other, as threads within a small layer do.
        tiled = all(part.receptive_field is not None for part in plan.parts)
        workers = 2 if tiled and thread_count() > 1 else 1
        convolve = self._open.enter_context(closing(Convolver(math.ceil(thread_count() / workers))))
        made = preparing.prepared(bundle, plan, convolve.vectors, convolve.panel, edit)
        parts = [Layers(*pair, made.tensors, convolve) for pair in zip(plan.parts, made.kernels, strict=True)]
        graphs = [self._optimised(made.graphs[preparing.FRONT], arena=tiled)]
        graphs += [_in_tiles(plan, parts, workers)] if tiled else parts
        if plan.has_tail:
            tail = self._optimised(made.graphs[preparing.TAIL], arena=False)
            graphs.append(Selecting(tail, [[*plan.parts[-1].layers][-1], *plan.tail_cuts]))
        return Chain(graphs)

    def _optimised(self, graph: Path | bytes, *, arena: bool) -> Graph:
        options = self.session_options()
        done_already = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.graph_optimization_level = done_already if isinstance(graph, Path) else preparing.OPTIMISATION
        # An arena keeps its memory while the kernels need theirs, which counts where it holds whole signals.
        options.enable_cpu_mem_arena = arena
        return self.open(graph, options)

    def describe(self) -> str:
        return (
            f"voxkiln's kernels on {self._vectors} ({platform.machine()}), with ONNX Runtime {onnxruntime.__version__}"
        )

    def close(self) -> None:
        self._open.close()


def _in_tiles(plan: LayerPlan, parts: list[Layers], workers: int) -> Tiled:
    stages, signal = [], plan.cuts[0]
    for block, graph in zip(plan.parts, parts, strict=True):
        conditions = {linear.input for layer in block.layers.values() for linear in linears_of(layer)}
        stages.append(TileStage(graph, signal, block.receptive_field or 0, tuple(conditions)))
        signal = [*block.layers][-1]
    return Tiled([*stages[:-1], replace(stages[-1], most_frames=CACHED_FRAMES)], workers, even=True)


TARGET = Native
