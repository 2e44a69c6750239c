"""The time to the first audio of a short phrase, through Wyoming and speech-dispatcher, against wyoming-piper.

wyoming-piper has no setting for threads, so it uses every core in each row.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

from bench.benchmark import Absent, Benchmark, Side
from bench.setup import Setup
from bench.vits import VOICES, published_file

PHRASE = "The kitchen light is on."


def benchmarks(setup: Setup) -> Iterator[Benchmark]:
    bundle = setup.bundle("vits-medium", "vits", f"source={VOICES['medium']}")
    python, model = setup.peer("wyoming"), published_file(bundle, VOICES["medium"])
    theirs = [python, "-m", "wyoming_piper", "--voice", VOICES["medium"], "--data-dir", model.parent, "--uri"]
    ours = [sys.executable, "-m", "voxkiln.pipeline.cli", "serve", bundle, "--port", "0", "--wyoming"]

    client = python if isinstance(python, Absent) else Path(sys.executable)
    sides = [
        Side("wyoming-piper", "bench.sides.live:wyoming", {"words": theirs, "text": PHRASE}, client),
        Side("voxkiln, Wyoming", "bench.sides.live:wyoming", {"words": ours, "text": PHRASE}),
    ]
    module = Side(
        "voxkiln, speech-dispatcher", "bench.sides.live:speech_dispatcher", {"bundle": bundle, "text": PHRASE}
    )
    yield Benchmark("A short phrase, first audio", [*sides, module], rounds=15)
