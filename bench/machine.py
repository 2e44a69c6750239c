"""What this machine can do at best: one large float32 matrix product."""

from collections.abc import Iterator

from bench.contest import Contest, Side
from bench.setup import Setup


def contests(setup: Setup) -> Iterator[Contest]:
    yield Contest("Matrix product", [Side("ONNX Runtime", "bench.sides.ours:matrix_product")], "GFLOP", rounds=9)
