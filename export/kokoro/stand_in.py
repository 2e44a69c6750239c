"""Random weights in Kokoro's architecture, with narrow layers. They test the pipeline, but give no speech."""

import math
import zlib

import numpy as np

from voxkiln.runtime.engines.kokoro.package import MOST_SYMBOLS, STYLE_WIDTH, Shapes, Styles, Weights
from voxkiln.train.kokoro.config import Albert, Config, Generator

NARROW = Config(
    hidden_dim=32,
    decoder_dim=32,
    n_layer=1,
    max_dur=3,
    plbert=Albert(hidden_size=32, num_attention_heads=2, intermediate_size=32, num_hidden_layers=2, embedding_size=32),
    istftnet=Generator(upsample_initial_channel=8, resblock_kernel_sizes=(3,), resblock_dilation_sizes=((1, 3),)),
)


def random_weights(shapes: Shapes) -> Weights:
    weights = {}
    for name, shape in shapes.items():
        values = _generator(name).normal(0, 0.5 / math.sqrt(math.prod(shape[1:])) if len(shape) > 1 else 0.1, shape)
        is_gain = ".alpha" in name or name.endswith("gamma") or (len(shape) == 1 and name.endswith("weight"))
        weights[name] = (values + is_gain).astype(np.float32)
    # Keep the pitch steady, since an untrained decoder turns any drift in phase into a different spectrum.
    weights["predictor.F0_proj.weight"] *= 0
    weights["predictor.F0_proj.bias"] += 150
    weights["decoder.F0_conv.weight"] /= 150
    # Lower the level, so that the output does not clip.
    weights["decoder.generator.conv_post.bias"] -= 1
    return weights


def random_styles(voice: str) -> Styles:
    return _generator(voice).normal(0, 0.3, (MOST_SYMBOLS, STYLE_WIDTH)).astype(np.float32)


def _generator(name: str) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(name.encode()))
