"""Time several sides on the same work, in turns, so that a change in the machine's load touches them all."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from voxkiln.runtime.console import progress
from voxkiln.runtime.errors import CheckFailed

ROOT = Path(__file__).parent.parent
THREAD_VARIABLES = ("VOXKILN_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
# A side's threads spin or finish their tiles after it has answered, and would take a core from the next side.
SETTLING_SECONDS = 0.3


@dataclass(frozen=True)
class Absent:
    """Stands for the interpreter of a peer that is not installed."""

    reason: str


@dataclass(frozen=True)
class Side:
    label: str
    # `module:function`. It gets `threads` and `arguments`, and returns the work to time: a function that returns
    # how much it did, in the benchmark's unit, or None.
    prepare: str
    # JSON values and paths.
    arguments: Mapping[str, object] = field(default_factory=dict)
    python: Path | Absent = Path(sys.executable)
    environment: Mapping[str, str] = field(default_factory=dict)
    # Such a side first runs in a process that is thrown away, so that its peak memory is not that of a first start.
    # That happens just before it is timed, since the models of a whole run do not all fit the kernels' cache.
    fills_a_cache: bool = False


@dataclass(frozen=True)
class Benchmark:
    title: str
    sides: Sequence[Side]
    unit: str = "s of audio"
    # Timed runs of each side, unless the command line says otherwise. One more, untimed, comes first.
    rounds: int = 5
    # Ratios are against the fastest of the first this many sides.
    peers: int = 1


@dataclass
class Timing:
    label: str
    seconds: list[float] = field(default_factory=list)
    amount: float | None = None
    peak_bytes: int = 0
    absent: str | None = None

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)


def run_benchmark(benchmark: Benchmark, threads: int, rounds: int) -> list[Timing]:
    timings = [Timing(side.label) for side in benchmark.sides]
    with ExitStack() as stack:
        running = []
        for side, timing in zip(benchmark.sides, timings, strict=True):
            if isinstance(side.python, Absent):
                timing.absent = side.python.reason
            else:
                if side.fills_a_cache:
                    with _start(side, side.python, threads) as first_start:
                        _run(first_start, Timing(side.label))
                worker = stack.enter_context(_start(side, side.python, threads))
                _run(worker, timing)
                timing.seconds.clear()
                running.append((worker, timing))
        for _ in progress(range(rounds), "rounds", rounds):
            for worker, timing in running:
                _run(worker, timing)
            running.reverse()
    return timings


def _start(side: Side, python: Path, threads: int) -> subprocess.Popen[str]:
    arguments = json.dumps({"threads": threads, **side.arguments}, default=lambda path: str(path.absolute()))
    return subprocess.Popen(
        [python, "-m", "bench.worker", side.prepare, arguments],
        cwd=ROOT,
        env=os.environ | dict.fromkeys(THREAD_VARIABLES, str(threads)) | dict(side.environment),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def _run(worker: subprocess.Popen[str], timing: Timing) -> None:
    assert worker.stdin and worker.stdout
    time.sleep(SETTLING_SECONDS)
    try:
        os.write(worker.stdin.fileno(), b"\n")
        reply = json.loads(worker.stdout.readline())
    except (BrokenPipeError, json.JSONDecodeError):
        raise CheckFailed(f"{timing.label} stopped with exit code {worker.wait()}. Its error is above.") from None
    timing.seconds.append(reply["seconds"])
    timing.amount, timing.peak_bytes = reply["amount"], reply["peak_bytes"]
