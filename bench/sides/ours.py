"""voxkiln, through its public interface. It reads its thread count from the environment."""

from collections.abc import Callable
from typing import Any

import numpy as np

from voxkiln.runtime import load
from voxkiln.runtime.native.convolving import Convolver, Operands, aligned
from voxkiln.runtime.native.packing import pack
from voxkiln.runtime.targets.cpu import Cpu


def whole(threads: int, bundle: str, text: str, target: str | None = None, **settings: Any) -> Callable[[], float]:
    speaker = load(bundle, target)
    return lambda: speaker.speak(text, **settings).seconds


def first_audio(threads: int, bundle: str, text: str, **settings: Any) -> Callable[[], float]:
    speaker = load(bundle)
    return lambda: next(speaker.stream(text, **settings)).seconds


def matrix_product(threads: int, size: int = 2048) -> Callable[[], float]:
    import onnx

    matrix = np.random.default_rng(0).standard_normal((size, size), np.float32)
    model = onnx.parser.parse_model(
        '<ir_version: 9, opset_import: ["" : 17]> g (float[N,N] x) => (float[N,N] y) { y = MatMul(x, w) }'
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(matrix, "w"))
    graph = Cpu().open(model.SerializeToString())
    return lambda: 2 * size * graph.run({"x": matrix})["y"].size / 1e9


def fused_layer(threads: int, channels: int, taps: int, steps: int) -> Callable[[], float]:
    """Counts the operations that the kernel really does in its products and transforms, not those that it saves."""
    convolve, rng = Convolver(threads), np.random.default_rng(0)
    packed = pack(rng.standard_normal((channels, channels, taps), np.float32), convolve.panel)
    x, y = (aligned(steps * channels).reshape(steps, -1) for _ in range(2))
    x[:] = rng.standard_normal(x.shape, np.float32)
    operands = Operands(np.ones((4, channels), np.float32), np.zeros(channels, np.float32), snake=True, residual=x)
    products = packed.weights.size + channels * (packed.spread.size + packed.combine.size)

    def work() -> float:
        for _ in range(10):
            convolve(x, packed, operands, y, front=taps // 2, moments=True)
        return 10 * 2 * products * steps / packed.block / 1e9

    return work
