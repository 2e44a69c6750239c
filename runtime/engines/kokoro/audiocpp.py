"""audio.cpp's layout: one GGUF that embeds its config, voices and dictionaries, with weight norm left unfolded."""

import hashlib
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxkiln.runtime.bundle.manifest import MANIFEST, Bundle
from voxkiln.runtime.engines.kokoro.package import (
    CONFIG,
    MOST_SYMBOLS,
    STYLE_WIDTH,
    GgufPackage,
    Shapes,
    Styles,
    styles_from,
)
from voxkiln.runtime.storage import leaves_its_folder, parse_json
from voxkiln.runtime.text.kokoro.languages import VOICE_NAME, defaults_first, languages_of
from voxkiln.runtime.text.language_codes import without_region
from voxkiln.runtime.verification.consistency import SOURCE, StatedValues, source_facts

ARCHITECTURE = "kokoro_tts"
_PLAIN_CONVOLUTION = re.compile(r"_proj\.|\.noise_convs\.")
_DICTIONARY = re.compile(r"espeak-ng-data/|unidic/|g2p/(?!versions)")
_ESPEAK_FILES = ("phontab", "phondata", "phonindex", "intonations", "en_dict")
UNIDIC_FILES = ("sys.dic", "unk.dic", "char.bin", "matrix.bin", "dicrc")


def is_weight_normed(name: str, shape: tuple[int, ...]) -> bool:
    return len(shape) == 3 and name.endswith(".weight") and not _PLAIN_CONVOLUTION.search(name)


def norms(kernel: NDArray[np.float32]) -> NDArray[np.float32]:
    """The L2 norms over all axes but the first, as in PyTorch's weight norm."""
    return np.asarray(np.sqrt(np.square(kernel, dtype=np.float64).sum((1, 2), keepdims=True) + 1e-12), np.float32)


def resources_for(language: str) -> list[str]:
    """The embedded files without which audio.cpp cannot pronounce a language."""
    if language == "ja":
        return ["g2p/ja.json", *(f"unidic/{name}" for name in UNIDIC_FILES)]
    if language == "zh":
        return ["g2p/zh.json"]
    # eSpeak turns to English for foreign words, whatever the language.
    return [f"espeak-ng-data/{name}" for name in (*_ESPEAK_FILES, f"{without_region(language)}_dict")]


def voice_entry(voice: str) -> dict[str, Any]:
    return {"rows": MOST_SYMBOLS, "cols": STYLE_WIDTH, "path": f"{voice}.bin"}


def vocabulary_table(vocabulary: dict[str, int]) -> bytes:
    return "".join(
        f"{symbol}\t{vocabulary[symbol]}\n" for symbol in sorted(vocabulary, key=vocabulary.__getitem__)
    ).encode()


class AudioCppPackage(GgufPackage):
    architecture = ARCHITECTURE

    def __init__(self, bundle: Bundle) -> None:
        super().__init__(bundle)
        names = self.file.get("kokoro.tensor_names", "string[]")
        if list(self.file.tensors) != [f"kokoro.{index}" for index in range(len(names))]:
            raise self.file.damaged("kokoro.tensor_names does not match its tensors")
        self.tensors = dict(zip(names, self.file.tensors.values(), strict=True))
        self.embedded = self._embedded_files()
        self.vocabulary = self._json(CONFIG).get("vocab", {})
        self.voices = list(self._json("voices.json"))
        if not self.voices or not all(map(VOICE_NAME.fullmatch, self.voices)):
            raise self.file.damaged("voices.json does not list voices such as af_heart")

    def styles(self, voice: str) -> Styles:
        return styles_from(self._bytes(f"voices/{voice}.bin"), f"voices/{voice}.bin in {self.model}")

    def facts(self, config: dict[str, Any] | None) -> dict[str, StatedValues]:
        if not config:
            return {}
        said, name = source_facts(self.bundle), self.model.name
        dictionaries = {
            file: hashlib.sha256(content.data).hexdigest()
            for file, content in self.embedded.items()
            if _DICTIONARY.match(file)
        }
        return {
            "the config": {SOURCE: config, name: self._json(CONFIG)},
            "the hash of": {SOURCE: said["dictionaries"], name: dictionaries},
            "the model spec": {MANIFEST: said["model_spec"], name: self._spec},
        }

    @property
    def _spec(self) -> dict[str, Any]:
        return self._parsed("the model spec", self.file.get("audiocpp.model_spec.json", "string"))

    def stored_shapes(self, shapes: Shapes) -> Shapes:
        stored: Shapes = {}
        for name, shape in shapes.items():
            split = {f"{name}_g": (shape[0], 1, 1), f"{name}_v": shape}
            stored |= split if is_weight_normed(name, shape) else {name: shape}
        return stored

    def weight(self, name: str) -> NDArray[np.float32]:
        if f"{name}_v" not in self.tensors:
            return self.tensors[name].values()
        direction = self.tensors[f"{name}_v"].values()
        return direction * (self.tensors[f"{name}_g"].values() / norms(direction))

    def readable_types(self, name: str, shape: tuple[int, ...]) -> tuple[str, ...]:
        if len(shape) == 1 or 1 in shape:
            return ("F32",)
        return ("F32", "F16", "BF16", "Q8_0") if len(shape) == 2 else ("F32", "F16", "BF16")

    def metadata_faults(self) -> Iterator[str]:
        shapes = {name: list(tensor.shape) for name, tensor in self.tensors.items()}
        expected: list[tuple[str, str, Any]] = [
            ("kokoro.languages", "string[]", languages_of(self.voices)),
            ("kokoro.voices", "string[]", sorted(self.voices)),
            ("audiocpp.tensor_names", "string[]", [f"kokoro/{name}" for name in shapes]),
            ("audiocpp.tensor_ranks", "int32[]", [len(shape) for shape in shapes.values()]),
            ("audiocpp.tensor_shapes", "int64[]", [size for shape in shapes.values() for size in shape]),
            ("audiocpp.model_spec.version", "uint32", 1),
            ("audiocpp.model_spec.family", "string", ARCHITECTURE),
            *((f"kokoro.tensor_shape.{name}", "int64[]", shape) for name, shape in shapes.items()),
        ]
        for key, kind, value in expected:
            if not np.array_equal(self.file.get(key, kind), value):
                yield f"{key} does not match the file's content"
        if self._spec.get("family") != ARCHITECTURE:
            yield f"the model spec is not for {ARCHITECTURE}"
        # A spec that came from model_spec= lists the voices of another file, so its lists are not compared.
        if "file" not in self.bundle.manifest.details["model_spec"]:
            offered = self._spec["languages"], self._spec["ui"]["builtin_voices"], self._spec["ui"]["default_voice"]
            if offered != (languages_of(self.voices), sorted(self.voices), defaults_first(self.voices)[0]):
                yield "the model spec offers other languages or voices than the file has"
        if self._bytes("vocab.tsv") != vocabulary_table(self.vocabulary):
            yield "vocab.tsv does not match config.json"
        if self._json("voices.json") != {voice: voice_entry(voice) for voice in self.voices}:
            yield "voices.json gives a wrong size or path"
        for language in languages_of(self.voices):
            yield from (f"{language} needs {name}" for name in resources_for(language) if name not in self.embedded)

    def _embedded_files(self) -> dict[str, NDArray[np.uint8]]:
        names = self.file.get("audiocpp.embedded_files.names", "string[]")
        offsets = self.file.get("audiocpp.embedded_files.offsets", "uint64[]").tolist()
        content = self.file.get("audiocpp.embedded_files.data", "uint8[]")
        if (
            len(offsets) != len(names) + 1
            or offsets != sorted(offsets)
            or (offsets[0], offsets[-1]) != (0, len(content))
        ):
            raise self.file.damaged("the offsets of its embedded files do not match their data")
        # audio.cpp unpacks the embedded files to disk, so their names must be safe paths.
        if len(set(names)) < len(names) or any(leaves_its_folder(name) or ":" in name for name in names):
            raise self.file.damaged("an embedded file's name is repeated or is not a relative path")
        return {name: content[start:end] for name, (start, end) in zip(names, pairwise(offsets), strict=True)}

    def _bytes(self, name: str) -> bytes:
        if name not in self.embedded:
            raise self.file.damaged(f"it does not embed {name}")
        return self.embedded[name].tobytes()

    def _json(self, name: str) -> dict[str, Any]:
        return self._parsed(name, self._bytes(name))

    def _parsed(self, label: str, text: str | bytes) -> dict[str, Any]:
        try:
            content = parse_json(text)
        except ValueError:
            content = None
        if not isinstance(content, dict):
            raise self.file.damaged(f"{label} is not a JSON object")
        return content
