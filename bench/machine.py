"""What this machine can do at best: one large float32 matrix product."""

from collections.abc import Iterator

from bench.benchmark import Benchmark, Side
from bench.setup import Setup


def benchmarks(setup: Setup) -> Iterator[Benchmark]:
    yield Benchmark("Matrix product", [Side("ONNX Runtime", "bench.sides.ours:matrix_product")], "GFLOP", rounds=9)
