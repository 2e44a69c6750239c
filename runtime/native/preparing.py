"""Cut a bundle's graph and pack its weights, once for each machine. Later starts map the result from the cache."""

import inspect
import io
import math
import mmap
import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnxruntime

from voxkiln.runtime.bundle.durations import add_durations_output
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.bundle.onnx_file import Edit
from voxkiln.runtime.console import note
from voxkiln.runtime.errors import InputError, ModelFault, damaged, first_line
from voxkiln.runtime.native.convolving import CACHE_LINE_FLOATS
from voxkiln.runtime.native.layer_plan import LAYER_PLAN, Conv, DepthwiseUpsample, LayerPlan, linears_of, signals_of
from voxkiln.runtime.native.packing import Floats, Packed, by_phase, by_step, pack
from voxkiln.runtime.native.running import Kernel
from voxkiln.runtime.native.weights import StoredWeights
from voxkiln.runtime.storage import cache_folder, digest, read_json, remembered_sha256, sha256, write_json
from voxkiln.runtime.targets.cpu import Cpu

FRONT, TAIL, ARRAYS, INDEX = "front.onnx", "tail.onnx", "arrays.f32", "index.json"
# The usual length of a sentence, or of one tile of a sentence.
USUAL_FRAMES = 200
# A function that writes the packed weights to a file, and returns their index and the graphs.
Prepare = Callable[[BinaryIO], tuple[dict[str, Any], dict[str, bytes]]]
# The highest level would choose layouts for one processor, and a cache may be shared between machines.
OPTIMISATION = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
# Every new build of a voice is another model. This is room for Kokoro and about two dozen VITS voices.
MOST_CACHED_BYTES = 4_000_000_000
KEY_LENGTH = 32


@dataclass(frozen=True)
class Prepared:
    # FRONT, and TAIL if there is one. A file has been optimised by ONNX Runtime already, and bytes have not.
    graphs: Mapping[str, Path | bytes]
    # For each part, by layer.
    kernels: list[dict[str, Kernel]]
    tensors: dict[str, Floats]


def prepared(bundle: Bundle, plan: LayerPlan, vectors: str, panel: int, edit: Edit | None) -> Prepared:
    """Load the prepared model from the cache. If the cache cannot be written, prepare it in memory on every start."""
    edits = [Path(inspect.getfile(each)) for each in (edit, add_durations_output) if each]
    sources = [*sorted(Path(__file__).parent.glob("*.py")), *edits]
    code = [sha256(path) for path in sources]
    model = [bundle.content_hashes(*filter(None, (plan.model, plan.weights))), plan.model_dump_json()]
    folder = cache_folder() / "native" / digest([model, vectors, panel, onnxruntime.__version__, code])[:KEY_LENGTH]
    prepare = partial(_prepare, bundle, plan, panel, edit)
    with suppress(OSError):
        # Record the use first, so that another process that is making room keeps the folder.
        os.utime(folder)
    if not _is_whole(folder):
        note("  preparing the model for this processor, once")
        try:
            _store(prepare, folder)
        except OSError as error:
            note(f"  the result cannot be kept in {folder.parent} ({first_line(error)}), so each start prepares it")
            return _in_memory(prepare)
    graphs = {file: folder / file for file in (FRONT, TAIL) if (folder / file).is_file()}
    return _from_index(read_json(folder / INDEX), np.asarray(np.memmap(folder / ARRAYS, np.float32, "r")), graphs)


def _store(prepare: Prepare, folder: Path) -> None:
    """Write the prepared model into `folder`, and leave nothing there if that fails."""
    from filelock import FileLock

    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.parent / ".lock"):
        if _is_whole(folder):
            return
        # The index is written last, so a folder that a kill left is never taken for whole.
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        try:
            with (folder / ARRAYS).open("wb") as file:
                index, graphs = prepare(file)
            for name, content in graphs.items():
                _save_optimised(content, folder / name)
            index["hashes"] = {path.name: sha256(path) for path in folder.iterdir()}
            write_json(folder / INDEX, index | {"digest": digest(index)})
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        # Another user's folders may be unreadable, and that is no reason to do without this one.
        with suppress(OSError):
            _drop_least_recently_used(folder)


def _drop_least_recently_used(newest: Path) -> None:
    """A process that has mapped a dropped model speaks on, and its next start prepares the model again."""
    others = (folder for folder in newest.parent.glob("[0-9a-f]" * KEY_LENGTH) if folder != newest)
    total = 0
    for folder in (newest, *sorted(others, key=lambda each: each.stat().st_mtime, reverse=True)):
        total += sum(file.stat().st_size for file in folder.iterdir())
        if total > MOST_CACHED_BYTES and folder != newest:
            shutil.rmtree(folder, ignore_errors=True)


def _save_optimised(graph: bytes, path: Path) -> None:
    options = Cpu().session_options()
    options.optimized_model_filepath = str(path)
    options.graph_optimization_level = OPTIMISATION
    options.add_session_config_entry("session.optimized_model_external_initializers_file_name", f"{path.name}.data")
    check = Cpu().session_options()
    check.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    try:
        Cpu().open(graph, options)
        # ONNX Runtime does not report every write that fails, so the saved graph has to show that it opens.
        Cpu().open(path, check)
    except ModelFault as error:
        # If the graph itself is at fault, opening it without saving it says so.
        Cpu().open(graph)
        raise OSError(f"{path.name} could not be written, so the disk may be full") from error


def _in_memory(prepare: Prepare) -> Prepared:
    index, graphs = prepare(arrays := io.BytesIO())
    # The kernels want their weights on cache lines, and a mapping starts on one.
    aligned = mmap.mmap(-1, arrays.tell())
    aligned.write(arrays.getbuffer())
    return _from_index(index, np.frombuffer(aligned, np.float32), graphs)


def _from_index(index: Mapping[str, Any], mapped: Floats, graphs: Mapping[str, Path | bytes]) -> Prepared:
    def array(place: tuple[int, list[int]]) -> Floats:
        return mapped[place[0] : place[0] + math.prod(place[1])].reshape(place[1])

    def kernel(entry: Mapping[str, Any]) -> Kernel:
        return Kernel(Packed(*entry["sizes"], *map(array, entry["arrays"])), *entry["stored"])

    kernels = [{name: kernel(entry) for name, entry in part.items()} for part in index["kernels"]]
    return Prepared(graphs, kernels, {name: array(place) for name, place in index["tensors"].items()})


def _is_whole(folder: Path) -> bool:
    with suppress(InputError, OSError, LookupError, TypeError):
        index = read_json(folder / INDEX)
        hashes = index["hashes"].items()
        return index.pop("digest") == digest(index) and all(remembered_sha256(folder / f) == h for f, h in hashes)
    return False


def _prepare(
    bundle: Bundle, plan: LayerPlan, panel: int, edit: Edit | None, arrays: BinaryIO
) -> tuple[dict[str, Any], dict[str, bytes]]:
    from onnx import TensorProto, helper
    from onnx.utils import Extractor

    from voxkiln.runtime.bundle.onnx_file import read_onnx

    model = read_onnx(bundle.file(plan.model))
    model = edit(model, bundle.file(plan.model)) if edit else model
    graph = model.graph
    last, described = [*plan.parts[-1].layers][-1], {value.name for value in graph.value_info}
    ends = (name for name in (*plan.cuts, *[last] * plan.has_tail) if name not in described)
    graph.value_info.extend(helper.make_tensor_value_info(name, TensorProto.FLOAT, [None] * 3) for name in ends)
    add_durations_output(model)
    # Every output but the waveform is about durations, which come before the first cut.
    waveform, *durations = (value.name for value in graph.output)
    cuts = {TAIL: ([last, *plan.tail_cuts], [waveform])} if plan.has_tail else {}
    cuts[FRONT] = ([value.name for value in graph.input], [*plan.cuts, *durations])
    try:
        index = _write_arrays(plan, panel, StoredWeights(graph), arrays)
        extractor = Extractor(model)
        graphs = {file: extractor.extract_model(*cut).SerializeToString() for file, cut in cuts.items()}
    except (LookupError, ValueError) as error:
        raise damaged(bundle.folder / LAYER_PLAN, f"it does not fit {plan.model} ({first_line(error)})") from None
    return index, graphs


def _write_arrays(plan: LayerPlan, panel: int, tensor: Callable[[str], Floats], file: BinaryIO) -> dict[str, Any]:
    def place(array: Floats) -> tuple[int, tuple[int, ...]]:
        start = file.tell() // 4
        file.write(np.pad(array.astype(np.float32, casting="equiv").ravel(), (0, -array.size % CACHE_LINE_FLOATS)).data)
        return start, array.shape

    steps = USUAL_FRAMES

    def entry(layer: Conv) -> dict[str, Any]:
        nonlocal steps
        weight = tensor(layer.weight)[slice(*layer.rows or [None])]
        if layer.transposed:
            packed = pack(by_phase(weight, layer.stride), panel, steps=steps)
            steps *= layer.stride
        elif len(weight) == layer.stride == layer.dilation == 1 and not (
            layer.bias or layer.condition or signals_of(layer)[1:]
        ):
            # This layer gives the waveform. Every other layer has to give padded channels.
            packed = pack(by_step(weight), panel, 1)
        else:
            packed = pack(weight, panel, 1 if layer.stride > 1 else None, steps)
        return {
            "sizes": (packed.taps, packed.inputs, packed.outputs, packed.block),
            "arrays": [place(array) for array in (packed.spread, packed.combine, packed.weights)],
            "stored": (weight.shape[layer.transposed], weight.shape[2]),
        }

    parts = (part.layers.items() for part in plan.parts)
    kernels = [{name: entry(layer) for name, layer in part if isinstance(layer, Conv)} for part in parts]
    return {"kernels": kernels, "tensors": {name: place(tensor(name)) for name in dict.fromkeys(_unpacked(plan))}}


def _unpacked(plan: LayerPlan) -> Iterator[str]:
    """The tensors that are used as they are stored."""
    for layer in (layer for part in plan.parts for layer in part.layers.values()):
        names = [name for linear in linears_of(layer) for name in (linear.weight, linear.bias, linear.table)]
        if isinstance(layer, Conv | DepthwiseUpsample):
            names += [
                layer.bias,
                layer.activation.alpha,
                layer.weight if isinstance(layer, DepthwiseUpsample) else None,
            ]
        yield from filter(None, names)
