"""A tiny corpus and a tiny voice, made once. The audio is synthetic tones, not speech."""

import numpy as np
import pytest
import soundfile

from tests.support import build

TEXTS = ["Hi, you.", "Go on!", "A red hen.", "Is it so?", "We ran off.", "Big ship.", "No way.", "Sit down."]
QUICK = ("language=en-us", "model=tiny", "trainer.posterior_frames=200", "eval.whisper=null", "eval.count=2")


def tones(seed, seconds=1.0, rate=22050):
    """A gliding harmonic tone whose timbre changes every tenth of a second."""
    generator = np.random.default_rng(seed)
    time = np.arange(round(seconds * rate)) / rate
    phase = 2 * np.pi * np.cumsum(generator.uniform(140, 220) * (1 + 0.15 * np.sin(5 * time))) / rate
    levels = generator.uniform(0, 1, (12, int(seconds * 10) + 1))[:, (time * 10).astype(int)] ** 3
    wave = sum(level * np.sin(number * phase) for number, level in enumerate(levels, start=1))
    return (0.5 * wave / np.abs(wave).max()).astype(np.float32)


def write_corpus(folder, texts=TEXTS):
    (folder / "wavs").mkdir(parents=True)
    for number in range(len(texts)):
        soundfile.write(folder / "wavs" / f"c{number}.wav", tones(number, 0.8 + number / 20), 22050)
    (folder / "metadata.csv").write_text("".join(f"c{n}|{text}\n" for n, text in enumerate(texts)), "utf-8")
    return folder


@pytest.fixture(scope="session")
def tiny_corpus(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("corpus"))


@pytest.fixture(scope="session")
def tiny_voice(tiny_corpus, tmp_path_factory):
    """The bundle of a tiny voice after three steps from scratch."""
    return build("voice", tmp_path_factory.mktemp("voice"), f"data={tiny_corpus}", "trainer.max_steps=3", *QUICK)
