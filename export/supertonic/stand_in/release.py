"""Write a stand-in as a folder that the makers' package loads."""

import json
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import nn

from voxkiln.convert.rewrites.fix_shapes import simplified
from voxkiln.export.supertonic.options import StandInOptions
from voxkiln.export.supertonic.source import GRAPHS, STAND_IN_KEY
from voxkiln.export.supertonic.stand_in.estimator import CHANNELS, TEXT, Estimator
from voxkiln.export.supertonic.stand_in.text import DurationPredictor, TextEncoder, indexer
from voxkiln.export.supertonic.stand_in.vocoder import HOP, LATENT, STACKING, Vocoder
from voxkiln.export.tracing import trace
from voxkiln.runtime.engines.supertonic import layout
from voxkiln.runtime.engines.supertonic.styles import MAKERS_VOICES, SHAPES
from voxkiln.runtime.storage import write_json

_BATCH, _TOKENS, _FRAMES = "batch_size", "text_length", "latent_length"
_TRACED_AT = {_BATCH: 1, _TOKENS: 11, _FRAMES: 13}
_SHAPES: dict[str, tuple[int | str, ...]] = {
    "text_ids": (_BATCH, _TOKENS),
    "text_mask": (_BATCH, 1, _TOKENS),
    "text_emb": (_BATCH, TEXT, _TOKENS),
    "latent_mask": (_BATCH, 1, _FRAMES),
    "wav_tts": (_BATCH, "samples"),
    **{name: (_BATCH, *shape[1:]) for name, shape in SHAPES.items()},
    **dict.fromkeys(("noisy_latent", "denoised_latent", "latent"), (_BATCH, CHANNELS, _FRAMES)),
    **dict.fromkeys(("current_step", "total_step", "duration"), (_BATCH,)),
}


def write_stand_in(options: StandInOptions, out: Path) -> None:
    config = {
        STAND_IN_KEY: True,
        "ae": {"sample_rate": 44100, "base_chunk_size": HOP},
        "ttl": {"latent_dim": LATENT, "chunk_compress_factor": STACKING},
    }
    write_json(out / layout.CONFIG, config)
    (out / layout.INDEXER).write_text(json.dumps(indexer()), encoding="ascii")
    (out / "LICENSE").write_text("These weights are random numbers. No licence of Supertone's covers them.\n", "ascii")
    _write_voices(out / layout.VOICES)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        export_graph(DurationPredictor(min(options.width, 64)), out, layout.DURATION_PREDICTOR)
        export_graph(TextEncoder(min(options.width, 256)), out, layout.TEXT_ENCODER)
        # The release's estimator has been through a simplifier, and its other graphs have not.
        export_graph(Estimator(options.width), out, layout.ESTIMATOR, simplify=options.simplify)
        export_graph(Vocoder(options.width), out, layout.VOCODER)


def _write_voices(folder: Path) -> None:
    folder.mkdir()
    generator = np.random.default_rng(0)
    for voice in MAKERS_VOICES:
        style = {}
        for key, shape in SHAPES.items():
            rows = generator.standard_normal(shape)
            rows /= np.linalg.norm(rows, axis=-1, keepdims=True)
            style[key] = {"data": rows.round(5).tolist(), "dims": shape, "type": "float32"}
        (folder / f"{voice}.json").write_text(json.dumps(style), encoding="ascii")


def export_graph(module: nn.Module, out: Path, file: str, *, simplify: bool = False) -> None:
    inputs, output = GRAPHS[file]
    example = {
        name: torch.ones(
            [_TRACED_AT[size] if isinstance(size, str) else size for size in _SHAPES[name]],
            dtype=torch.int64 if name == "text_ids" else torch.float32,
        )
        for name in inputs
    }
    axes = {
        name: {axis: size for axis, size in enumerate(_SHAPES[name]) if isinstance(size, str)}
        for name in (*inputs, output)
    }
    model = trace(module, example, output, axes, opset=19)
    onnx.save(simplified(model) if simplify else model, out / file)
