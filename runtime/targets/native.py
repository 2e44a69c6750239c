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
from voxkiln.runtime.options import read_as
from voxkiln.runtime.targets import Graph
from voxkiln.runtime.targets.cpu import Cpu
from voxkiln.runtime.tiling import Tiled, TileStage

# The last stage has the longest signals. With this many frames at a time, they stay in the processor's cache.
CACHED_FRAMES = 48


class Native(Cpu):
    def __init__(self) -> None:
        self._vectors, self._open = Convolver(1).vectors, ExitStack()

    def accept(self, bundle: Bundle) -> None:
        if LAYER_PLAN not in bundle.manifest.files:
            raise TargetUnavailable(
                f"Target native needs a {LAYER_PLAN}, which {bundle.folder} lacks. "
                "Export it as VITS or Kokoro with format=onnx, precision=fp32 and fast=true."
            )

    def open_on_own_kernels(self, bundle: Bundle, edit: Edit | None) -> Chain:
        plan = read_as(LayerPlan, bundle.file(LAYER_PLAN), "a plan of layers for the native target")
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
