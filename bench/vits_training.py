"""One full adversarial step of the medium VITS, each side inside its own Lightning loop."""

from collections.abc import Iterator

from bench.benchmark import Absent, Benchmark, Side
from bench.setup import Setup


def benchmarks(setup: Setup) -> Iterator[Benchmark]:
    piper = setup.piper_trainer or Absent("give piper_trainer=PYTHON, an environment with Piper's trainer built")
    sides = [
        Side("Piper's trainer", "bench.sides.training:piper", python=piper),
        Side("voxkiln", "bench.sides.training:ours"),
    ]
    yield Benchmark("VITS training step", sides, rounds=3)
