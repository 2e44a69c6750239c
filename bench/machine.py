"""What this machine can do at best, which is one large float32 matrix product, and what a fused layer reaches."""

from collections.abc import Iterator

from bench.benchmark import Benchmark, Side
from bench.onnx_sides import native_sides
from bench.setup import Setup

# The heaviest of Kokoro's, in 5 s of audio.
LAYER = {"channels": 128, "taps": 11, "steps": 24_000}


def benchmarks(setup: Setup) -> Iterator[Benchmark]:
    yield Benchmark("Matrix product", [Side("ONNX Runtime", "bench.sides.ours:matrix_product")], "GFLOP", rounds=9)
    yield Benchmark("Fused layer", list(native_sides("bench.sides.ours:fused_layer", LAYER)), "GFLOP", rounds=9)
