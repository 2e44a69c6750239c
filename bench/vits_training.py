"""One step of the medium VITS, each side inside its own Lightning loop."""

from collections.abc import Iterator
from pathlib import Path

from bench.benchmark import Absent, Benchmark, Side
from bench.setup import Setup


def sides(piper_trainer: Path | None, **arguments: object) -> list[Side]:
    piper = piper_trainer or Absent("give piper_trainer=PYTHON, an environment with Piper's trainer built")
    return [
        Side("Piper's trainer", "bench.sides.training:piper", arguments, piper),
        Side("voxkiln", "bench.sides.training:ours", arguments),
    ]


def benchmarks(setup: Setup) -> Iterator[Benchmark]:
    default = Side("voxkiln, source-filter", "bench.sides.training:ours", {"decoder": "source-filter"})
    piper, adversarial = sides(setup.piper_trainer)
    if setup.piper_trainer is None:
        piper = Side(piper.label, "bench.sides.training:piper_from_its_wheel", {}, setup.peer("piper-trainer"))
    yield Benchmark("VITS training step", [piper, adversarial, default], rounds=5)
