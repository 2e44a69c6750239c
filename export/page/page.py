"""The stage that adds a web page to a bundle, with a probe that tests the visitor's GPU."""

import shutil
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from voxkiln.export import lowering
from voxkiln.export.page.description import INDEX, PAGE_JSON
from voxkiln.export.page.parts import PARTS_VERSION, split_file, split_graph
from voxkiln.export.page.vendor import FOLDER, LICENCES, WASM
from voxkiln.runtime.bundle.durations import SYMBOL_DURATIONS, roundings
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.bundle.onnx_file import read_onnx
from voxkiln.runtime.engines import family_of
from voxkiln.runtime.options import Options
from voxkiln.runtime.storage import files_under, write_json
from voxkiln.runtime.targets._graph_facts import GraphFacts
from voxkiln.runtime.targets._web import DEVICE_FAULTS
from voxkiln.runtime.targets.cpu import Cpu
from voxkiln.runtime.windows import MARGIN_FRAMES, WINDOW_FRAMES, frames_in, window

# The probe is short, since every visitor waits for it.
PROBE_SECONDS = 0.2
# A GPU that computes correctly is far above these, and corrupt audio is near 0.
SMALLEST_SNR_DB = {"fp32": 40, "fp16": 20}
# The script that marks the word being said, which the server's page uses too.
TRANSCRIPT = "transcript.js"


def add_page(_: Options, out: Path, bundle: Path, libraries: Path) -> None:
    source = Bundle.open(bundle)
    made = source.linked_into(out)
    shutil.copytree(libraries, out, dirs_exist_ok=True)
    for name, path in files_under(Path(__file__).with_name("web")).items():
        (copy := out / (name if name == INDEX else f"{FOLDER}/{name}")).parent.mkdir(exist_ok=True)
        shutil.copyfile(path, copy)
    (out / FOLDER / TRANSCRIPT).write_bytes((resources.files("voxkiln.runtime") / "serve" / TRANSCRIPT).read_bytes())
    # Some static hosts do not know that .mjs is a script.
    shutil.copyfile(DEVICE_FAULTS, out / FOLDER / "faults.js")
    specs = family_of(source).graph_specs(source)
    weights = {spec.name: split_graph(out / spec.file) for spec in specs}
    (out / FOLDER / "durations.bin").write_bytes(_durations_output(read_onnx(out / specs[0].file)))
    wasm = [part.relative_to(out).as_posix() for part in split_file(out / FOLDER / "vendor" / WASM)]
    windows = [WINDOW_FRAMES, max(MARGIN_FRAMES, specs[-1].receptive_field)]
    described = {"probe": _probe(source, out / FOLDER), "weights": weights, "wasm": wasm, "windows": windows}
    write_json(out / PAGE_JSON, described)
    version = max(source.manifest.format_version, PARTS_VERSION if any(weights.values()) else 1)
    made.resealed(licences=[*source.manifest.licences, *LICENCES], format_version=version)


def _durations_output(front: onnx.ModelProto) -> bytes:
    """What the page appends to the front's file to give it one more output. Protobuf merges joined messages."""
    (place,) = roundings(front)
    kind = onnx.TensorProto.FLOAT
    copy = onnx.helper.make_node("Cast", front.graph.node[place].output, [SYMBOL_DURATIONS], to=kind)
    output = onnx.helper.make_tensor_value_info(SYMBOL_DURATIONS, kind, None)
    return bytes(onnx.ModelProto(graph=onnx.GraphProto(node=[copy], output=[output])).SerializeToString())


def _probe(bundle: Bundle, folder: Path) -> dict[str, Any]:
    """The decoder's inputs for the loudest moment of an utterance, and what a CPU makes of them."""
    path = bundle.file(family_of(bundle).graph_specs(bundle)[-1].file)
    decoder, inputs = Cpu().open(path), lowering.recorded_inputs(bundle, 1, "the page's probe")[path.name][0]
    (audio,) = (output.reshape(-1) for output in decoder.run(inputs).values())
    frames = frames_in(inputs)
    count = min(frames, round(PROBE_SECONDS * bundle.manifest.sample_rate * frames / len(audio)))
    start = int(np.convolve(np.square(audio).reshape(frames, -1).sum(axis=1), np.ones(count), "valid").argmax())
    inputs = window(inputs, start, start + count)
    arrays = [*inputs.values(), *decoder.run(inputs).values()]
    (folder / "probe.bin").write_bytes(b"".join(array.astype("<f4").tobytes() for array in arrays))
    arithmetic = "fp16" if GraphFacts.read(path).uses_fp16 else "fp32"
    shapes = [[name, value.shape] for name, value in inputs.items()]
    return {"inputs": shapes, "arithmetic": arithmetic, "smallestSnrDb": SMALLEST_SNR_DB[arithmetic]}
