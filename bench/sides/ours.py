"""voxkiln, through its public interface. It reads its thread count from the environment."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx

from voxkiln.runtime import load
from voxkiln.runtime.targets.cpu import Cpu


def whole(threads: int, bundle: str, text: str, **settings: Any) -> Callable[[], float]:
    speaker = load(bundle)
    return lambda: speaker.speak(text, **settings).seconds


def first_audio(threads: int, bundle: str, text: str, **settings: Any) -> Callable[[], float]:
    speaker = load(bundle)
    return lambda: next(speaker.stream(text, **settings)).seconds


def matrix_product(threads: int, size: int = 2048) -> Callable[[], float]:
    matrix = np.random.default_rng(0).standard_normal((size, size), np.float32)
    model = onnx.parser.parse_model(
        '<ir_version: 9, opset_import: ["" : 17]> g (float[N,N] x) => (float[N,N] y) { y = MatMul(x, w) }'
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(matrix, "w"))
    graph = Cpu().open(model.SerializeToString())
    return lambda: 2 * size * graph.run({"x": matrix})["y"].size / 1e9
