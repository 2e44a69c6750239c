"""The read stage: any source becomes checked float tensors, voices and probes, which every format starts from."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from voxkiln.export.kokoro import published_onnx
from voxkiln.export.kokoro.cloned_voice import cloned_voices
from voxkiln.export.kokoro.fetch import CHECKPOINT, ONNX, SELECTION
from voxkiln.export.kokoro.graph import weight_shapes, weightless_model
from voxkiln.export.kokoro.probes import record_probes
from voxkiln.export.kokoro.stand_in import random_styles, random_weights
from voxkiln.runtime.bundle.onnx_file import read_onnx
from voxkiln.runtime.bundle.origin import ORIGIN, STAND_IN, Origin
from voxkiln.runtime.bundle.probes import Tensors
from voxkiln.runtime.console import progress
from voxkiln.runtime.engines.kokoro.package import CONFIG, EMBEDDINGS, Shapes, Styles, Weights, styles_from, styles_hash
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.options import Options
from voxkiln.runtime.storage import read_json, write_json
from voxkiln.runtime.targets.cpu import Cpu
from voxkiln.runtime.text.kokoro.languages import languages_of
from voxkiln.runtime.verification.tables import record_tables
from voxkiln.train.kokoro.config import Config, read_config

WEIGHTS, VOICES, FACTS, CLONES = "weights.safetensors", "voices.safetensors", "facts.json", "clones.json"


@dataclass(frozen=True)
class Source:
    config: Config
    weights: Weights
    voices: dict[str, Styles]
    origin: Origin
    # Versions of the libraries that pronounce the model's languages.
    versions: dict[str, str]

    @classmethod
    def open(cls, folder: Path) -> "Source":
        """Load the folder that the read stage wrote."""
        weights, voices = (dict(sorted(load_file(folder / name).items())) for name in (WEIGHTS, VOICES))
        origin, versions = Origin.read(folder), read_json(folder / SELECTION)["versions"]
        return cls(read_config(folder / CONFIG), weights, voices, origin, versions)

    @property
    def languages(self) -> list[str]:
        return languages_of(self.voices)


def read(options: Options, out: Path, source: Path) -> None:
    config, voices = read_config(source / CONFIG), voices_in(source)
    weights, run = load_model(source, config)
    hashes = {name: styles_hash(styles) for name, styles in voices.items()}
    write_json(out / FACTS, {"config": read_json(source / CONFIG), "voices": hashes})
    record_tables(out, {name: weights[key] for name, key in EMBEDDINGS.items()})
    save_file(weights, out / WEIGHTS)
    save_file(voices, out / VOICES)
    for probe in progress(record_probes(run, config.vocab, voices), "probes recorded", None):
        probe.save(out, "model")
    for name in (CONFIG, ORIGIN, SELECTION):
        shutil.copyfile(source / name, out / name)
    write_json(out / CLONES, {name: voice.details() for name, voice in cloned_voices(source / "voices").items()})


def voices_in(fetched: Path) -> dict[str, Styles]:
    made_up, names = Origin.read(fetched).voices == STAND_IN, read_json(fetched / SELECTION)["voices"]
    return {name: random_styles(name) if made_up else _styles(fetched / "voices", name) for name in names}


def load_model(fetched: Path, config: Config) -> tuple[Weights, Callable[[Tensors], Tensors]]:
    """The weights, and the float model to compare with: the source's own graph where it has one."""
    weights = weights_in(fetched, config)
    if (fetched / ONNX).exists():
        return weights, Cpu().open(published_onnx.with_durations_output(read_onnx((fetched / ONNX).resolve()))).run
    graph = Cpu().open(weightless_model(config).SerializeToString())
    return weights, lambda inputs: graph.run({**weights, **inputs})


def weights_in(fetched: Path, config: Config) -> Weights:
    shapes = weight_shapes(config)
    if (fetched / ONNX).exists():
        return _checked(published_onnx.recover_weights(read_onnx((fetched / ONNX).resolve())), shapes, fetched / ONNX)
    if (fetched / CHECKPOINT).exists():
        from voxkiln.export.kokoro.checkpoint import read_checkpoint

        return _checked(read_checkpoint(fetched / CHECKPOINT), shapes, fetched / CHECKPOINT)
    return random_weights(shapes)


def _checked(found: Weights, shapes: Shapes, path: Path) -> Weights:
    for name, shape in shapes.items():
        if name not in found:
            raise InputError(f"{path.resolve()} lacks the tensor {name}. Give a whole float Kokoro model.")
        if found[name].shape != shape:
            cure = "If it has other sizes than Kokoro 82M, put its config.json beside it."
            raise InputError(f"{path.resolve()} has {name} as {list(found[name].shape)}, not {list(shape)}.\n{cure}")
        if not np.isfinite(found[name]).all():
            raise InputError(f"The tensor {name} in {path.resolve()} has values that are not finite.")
    return {name: np.ascontiguousarray(found[name], np.float32) for name in shapes}


def _styles(folder: Path, voice: str) -> Styles:
    if (raw := folder / f"{voice}.bin").exists():
        return styles_from(raw.read_bytes(), raw.resolve())
    from voxkiln.export.kokoro.checkpoint import read_styles

    return read_styles(folder / f"{voice}.pt")
