"""One full adversarial step of the medium VITS, each side inside its own Lightning loop."""

from collections.abc import Iterator

from bench.contest import Absent, Contest, Side
from bench.setup import Setup


def contests(setup: Setup) -> Iterator[Contest]:
    piper = setup.piper_trainer or Absent("give piper_trainer=PYTHON, an environment with Piper's trainer built")
    sides = [
        Side("Piper's trainer", "bench.sides.training:piper", python=piper),
        Side("voxkiln", "bench.sides.training:ours"),
    ]
    yield Contest("VITS training step", sides, rounds=3)
