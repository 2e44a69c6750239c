"""Corpora at full size, and new voices that end up speaking in phoonnx. All the corpora are synthetic."""

import json
import os
import subprocess
import sys
import time

import numpy as np
import pytest
import soundfile

from tests.support.phoonnx import BASQUE, MIRANDESE
from tests.support.vits import UNSCORED, tones
from voxkiln.runtime.engines.vits.voice import read_voice

pytestmark = pytest.mark.acceptance


def generated_corpus(folder, count):
    """Clips of three seconds. No two recordings are equal."""
    (folder / "wavs").mkdir(parents=True)
    wave = (tones(0, 3) * 32767).astype(np.int16)
    for number in range(count):
        wave[0] = number
        soundfile.write(folder / "wavs" / f"c{number}.wav", wave, 22050)
    text = "The printers made {} books that year."
    (folder / "metadata.csv").write_text("".join(f"c{n}|{text.format(n % 100)}\n" for n in range(count)))
    return folder


def timed_prepare(corpus, cache):
    """Wall seconds, cores in use and peak gigabytes."""
    command = [sys.executable, "-m", "voxkiln.pipeline.cli", "build", "voice", f"data={corpus}", "language=en-us"]
    command += ["until=prepare", f"out={cache}-out"]
    started = time.monotonic()
    _, status, usage = os.wait4(os.posix_spawn(sys.executable, command, os.environ | {"VOXKILN_CACHE": str(cache)}), 0)
    wall = time.monotonic() - started
    assert status == 0
    return wall, (usage.ru_utime + usage.ru_stime) / wall, usage.ru_maxrss / 1e6


def test_preparing_scales_and_redoes_only_what_changed(tmp_path):
    small = timed_prepare(generated_corpus(tmp_path / "small", 1310), tmp_path / "small-cache")
    corpus, cache = generated_corpus(tmp_path / "large", 13100), tmp_path / "large-cache"
    large = timed_prepare(corpus, cache)
    written = {path: path.stat().st_mtime_ns for path in (cache / "features").rglob("*.wav")}
    soundfile.write(corpus / "wavs" / "c7.wav", tones(7, 3), 22050)
    again = timed_prepare(corpus, cache)
    for name, figures in {"1,310": small, "13,100": large, "one changed": again}.items():
        print("{}: {:.1f} s, {:.2f} cores, {:.2f} GB".format(name, *figures))
    assert sum(written.get(path) != path.stat().st_mtime_ns for path in (cache / "features").rglob("*.wav")) == 1
    assert large[0] < 12 * small[0] and large[1] > 1.3 and large[2] < 2


def spoken_corpus(folder, texts, voices):
    """Spoken by the espeak-ng program, with a speaker column if it has several voices."""
    (folder / "wavs").mkdir(parents=True)
    lines = []
    for speaker, voice in voices.items():
        for number, text in enumerate(texts):
            subprocess.run(
                ["espeak-ng", "-v", voice, "-w", folder / "wavs" / f"{speaker}{number}.wav", text], check=True
            )
            lines.append(f"{speaker}{number}|{speaker}|{text}\n")
    (folder / "metadata.csv").write_text("id|speaker|text\n" + "".join(lines), "utf-8")
    return folder


@pytest.mark.parametrize(
    ("texts", "voices", "words"),
    [
        (BASQUE, {"jon": "eu"}, ["language=eu"]),
        (MIRANDESE, {"ana": "pt"}, ["language=mwl", "phonemizer=orthography2ipa"]),
        (["Good morning.", "We ran off.", "Sit down now."], {"al": "en-us", "bea": "en-us+f3"}, ["language=en-us"]),
    ],
    ids=["basque", "mirandese", "two speakers"],
)
def test_a_voice_from_an_english_base_speaks_in_phoonnx(phoonnx, tmp_path, texts, voices, words):
    corpus, out = spoken_corpus(tmp_path / "corpus", texts, voices), tmp_path / "out"
    training = (
        "base=en_US-john-medium",
        "mode=train",
        "model=tiny",
        "trainer.max_steps=4",
        "trainer.posterior_frames=300",
    )
    phoonnx.voxkiln("build", "voice", f"data={corpus}", f"out={out}", *training, *UNSCORED, *words)
    assert json.loads((out / "report.json").read_text())["verdict"] == "verified on cpu"
    takes = phoonnx.speak(out / "bundle", texts[1], len(voices))
    for ids, audio in takes:
        print(f"{sum(map(len, ids))} ids, {len(audio) / 22050:.2f} s, peak {np.abs(audio).max():.2f}")
        assert 0.4 < len(audio) / 22050 < 4 and np.abs(audio).max() > 0.02
    if len(voices) > 1:
        assert list(read_voice(out / "bundle" / "model.onnx.json").speakers) == list(voices)
        assert not np.array_equal(takes[0][1], takes[1][1])
