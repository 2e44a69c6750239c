"""OmniVoice at its real size against the makers' package. The weights are random, which does not change the work."""

import sysconfig
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bench.benchmark import Benchmark, Side
from bench.setup import Setup
from voxkiln.runtime.audio.files import write_audio
from voxkiln.runtime.engines.omnivoice.layout import SAMPLE_RATE

SECONDS, STEPS = 3, 4
# The stand-in's tokenizer spends a token on each letter. These give as many as two real sentences of this length.
REQUEST = {"text": "The kiln is warm.", "ref_text": "Good morning.", "duration": SECONDS}


def benchmarks(setup: Setup) -> Iterator[Benchmark]:
    checkpoint, reference = setup.out / "omnivoice-checkpoint", _reference(setup.out / "reference.wav")
    if not (checkpoint / "audio_tokenizer" / "model.safetensors").exists():
        from voxkiln.export.omnivoice.stand_in import write_stand_in

        write_stand_in(checkpoint, full_size=True)
    bundle = setup.bundle("omnivoice", "omnivoice", f"source={checkpoint}", "precision=fp32")
    makers = {"libraries": sysconfig.get_path("purelib"), "checkpoint": checkpoint, "reference": reference}
    ours = {"bundle": bundle, "voice": reference, "steps": STEPS, **REQUEST}
    yield Benchmark(
        f"OmniVoice, cloned, {STEPS} steps",
        [
            Side(
                "omnivoice",
                "bench.sides.omnivoice_makers:cloned",
                {**makers, "num_step": STEPS, **REQUEST},
                setup.peer("omnivoice", "--no-deps"),
            ),
            Side("voxkiln, exact", "bench.sides.ours:whole", ours | {"refresh": 1}),
            Side("voxkiln, cached", "bench.sides.ours:whole", ours | {"refresh": 8}),
        ],
        rounds=3,
    )


def _reference(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    tone = 0.2 * np.sin(2 * np.pi * 150 * np.arange(SECONDS * SAMPLE_RATE) / SAMPLE_RATE)
    write_audio(path, tone.astype(np.float32), SAMPLE_RATE)
    return path
