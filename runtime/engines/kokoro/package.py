"""What every format of a Kokoro bundle offers the engine: a vocabulary, voices and weights."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from voxkiln.runtime.blending import style_fault
from voxkiln.runtime.bundle.gguf_file import GgufFile, StoredTensor
from voxkiln.runtime.bundle.graph_spec import GraphSpec
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.bundle.onnx_file import read_onnx
from voxkiln.runtime.engines import family_of, is_split
from voxkiln.runtime.errors import ModelFault, damaged
from voxkiln.runtime.storage import read_json
from voxkiln.runtime.verification.consistency import SOURCE, StatedValues

if TYPE_CHECKING:
    import onnx

SAMPLE_RATE = 24_000
# A voice has one style row for each length of input.
MOST_SYMBOLS, STYLE_WIDTH = 510, 256
# The weightless graph of a GGUF bundle. It may be given durations, and also outputs the predicted durations.
GRAPH = "graph.onnx"
# The published graph skips the division by the overlap of its windows, which makes it louder than the makers'
# PyTorch and the ggml runtimes. Our graph does the same, so speech is divided by this gain, to avoid clipping.
GRAPH_GAIN = np.float32(1.5)
# The model as a back end takes it. The decoder's inputs are the front's outputs.
SPLIT = (
    GraphSpec("front", "front.onnx", "host"),
    GraphSpec(
        "decoder",
        "decoder.onnx",
        gives="waveform",
        inputs=("timbre", "text", "pitch", "energy", "excitation"),
        in_windows=True,
    ),
)
# Loaders insist on ALBERT's pooler, which synthesis never uses.
POOLER = "bert.pooler"
MODEL, CONFIG = "model.onnx", "config.json"
# The embedding tables. A sentence uses only some of their rows.
EMBEDDINGS = {
    "symbols": "text_encoder.embedding.weight",
    "albert-symbols": "bert.embeddings.word_embeddings.weight",
    "albert-positions": "bert.embeddings.position_embeddings.weight",
}

Styles = NDArray[np.float32]
Weights = dict[str, NDArray[np.float32]]
Shapes = dict[str, tuple[int, ...]]


def styles_from(content: bytes, label: object) -> Styles:
    """A voice, from little-endian float32 rows."""
    if len(content) != MOST_SYMBOLS * STYLE_WIDTH * 4:
        raise ModelFault(f"{label} is not a Kokoro voice, which is {MOST_SYMBOLS} x {STYLE_WIDTH} float32 values.")
    styles = np.frombuffer(content, "<f4").reshape(MOST_SYMBOLS, STYLE_WIDTH)
    if fault := style_fault(styles):
        raise damaged(label, f"it {fault}")
    return styles


def styles_hash(styles: Styles) -> str:
    return hashlib.sha256(styles.astype("<f4").tobytes()).hexdigest()


def graph_inputs(ids: list[int], styles: Styles, speed: float = 1.0) -> dict[str, NDArray[Any]]:
    return {
        "input_ids": np.array([[0, *ids, 0]], np.int64),
        "style": styles[None, len(ids) - 1],
        "speed": np.array([speed], np.float32),
    }


def gguf_name(precision: str) -> str:
    return f"kokoro-{precision}.gguf"


def graph_specs(bundle: Bundle) -> tuple[GraphSpec, ...]:
    if is_split(bundle):
        return SPLIT
    is_gguf = bundle.manifest.format in family_of(bundle).own_formats
    return (GraphSpec("model", GRAPH if is_gguf else MODEL, gives="waveform"),)


def pooler_shapes(shapes: Shapes) -> Shapes:
    width = shapes["bert_encoder.weight"][1]
    return {f"{POOLER}.weight": (width, width), f"{POOLER}.bias": (width,)}


class Package(ABC):
    vocabulary: dict[str, int]
    voices: list[str]

    def __init__(self, bundle: Bundle, model_file: str) -> None:
        self.bundle, self.model = bundle, bundle.file(model_file)

    @abstractmethod
    def styles(self, voice: str) -> Styles: ...

    @abstractmethod
    def facts(self, config: dict[str, Any] | None) -> dict[str, StatedValues]:
        """The model's sizes and vocabulary as this bundle states them, and as the source's `config` does."""

    def voice_file(self, voice: str) -> Path | None:
        """None where the model file holds the voices."""
        return None

    def _voice_files(self) -> list[str]:
        return [Path(name).stem for name in self.bundle.manifest.files if name.startswith("voices/")]


class OnnxPackage(Package):
    def __init__(self, bundle: Bundle) -> None:
        super().__init__(bundle, graph_specs(bundle)[0].file)
        self._config = read_json(bundle.file(CONFIG))
        self.vocabulary = self._config["vocab"]
        self.voices = self._voice_files()

    def facts(self, config: dict[str, Any] | None) -> dict[str, StatedValues]:
        return {"the config": {SOURCE: config, CONFIG: self._config}} if config else {}

    def voice_file(self, voice: str) -> Path:
        return self.bundle.file(f"voices/{voice}.bin")

    def styles(self, voice: str) -> Styles:
        return styles_from(self.voice_file(voice).read_bytes(), self.voice_file(voice))


class GgufPackage(Package):
    architecture: str
    # Keyed by the name that the loader asks for.
    tensors: dict[str, StoredTensor]

    def __init__(self, bundle: Bundle) -> None:
        super().__init__(bundle, gguf_name(bundle.manifest.precision))
        self.file = GgufFile(self.model)
        if (found := self.file.get("general.architecture", "string")) != self.architecture:
            raise self.file.damaged(f"its architecture is {found}, not {self.architecture}")

    @abstractmethod
    def stored_shapes(self, shapes: Shapes) -> Shapes:
        """The tensors that this layout needs for a model of these weights."""

    @abstractmethod
    def weight(self, name: str) -> NDArray[np.float32]:
        """One of the graph's weights, dequantised."""

    @abstractmethod
    def readable_types(self, name: str, shape: tuple[int, ...]) -> tuple[str, ...]:
        """The ggml types in which the loader reads this tensor correctly."""

    @abstractmethod
    def metadata_faults(self) -> Iterator[str]: ...

    @cached_property
    def _shapes(self) -> Shapes:
        """The shapes of the weights that the weightless graph takes as inputs. No other input has a dot in its name."""
        inputs = (entry for entry in read_onnx(self.bundle.file(GRAPH)).graph.input if "." in entry.name)
        return {entry.name: tuple(size.dim_value for size in entry.type.tensor_type.shape.dim) for entry in inputs}

    def tensor_faults(self) -> Iterator[str]:
        for name, shape in self.stored_shapes(self._shapes | pooler_shapes(self._shapes)).items():
            if name not in self.tensors:
                yield f"tensor {name} is missing"
            elif self.tensors[name].shape != shape:
                yield f"tensor {name} is {list(self.tensors[name].shape)}, not {list(shape)}"

    def with_weights(self, model: "onnx.ModelProto", path: Path) -> "onnx.ModelProto":
        """The weightless graph, with this file's weights in place of those inputs. Edits `model` in place."""
        from onnx import numpy_helper

        if fault := next(self.tensor_faults(), None):
            raise self.file.damaged(fault)
        try:
            for entry in [entry for entry in model.graph.input if entry.name in self._shapes]:
                model.graph.initializer.append(numpy_helper.from_array(self.weight(entry.name), entry.name))
                model.graph.input.remove(entry)
        except NotImplementedError as error:
            raise self.file.damaged(str(error)) from None
        return model
