"""Word times, loudness and telephone prompts on real VITS and Kokoro voices."""

import re
import subprocess

import numpy as np
import pyloudnorm
import pytest

from tests.support import ROOT
from tests.support.aligner import start_errors
from voxkiln.runtime import load

pytestmark = pytest.mark.acceptance


@pytest.fixture(scope="module")
def voices(kokoro_build):
    return lambda family: (
        "en_US-ljspeech-medium" if family == "vits" else kokoro_build("format=onnx", "npm_voices=true")
    )


@pytest.fixture(scope="module")
def sentences(shared_data):
    return (shared_data / "sentences/en.txt").read_text().splitlines()


@pytest.mark.parametrize("speed", [1, 2])
@pytest.mark.parametrize("family", ["vits", "kokoro"])
def test_words_start_where_an_independent_aligner_hears_them(voices, sentences, family, speed):
    with load(voices(family)) as speaker:
        errors = 1000 * np.abs(start_errors(speaker, sentences[:20], speed=speed))
    median, share = np.median(errors), np.mean(errors < 150)
    print(f"{family} at {speed}: {len(errors)} words, median {median:.0f} ms, {share:.1%} under 150 ms")
    assert median < 60 and share >= 0.95


def test_voices_are_about_equally_loud_on_other_text(voices, sentences):
    def level(speaker, voice, language):
        own = (ROOT / f"configs/sentences/{language[:2]}.txt").read_text().splitlines()
        text = " ".join((sentences if language.startswith("en") else own)[:3])
        speech = speaker.speak(text, voice=voice, seed=0)
        assert np.abs(speech.samples).max() < 0.9
        return round(pyloudnorm.Meter(speech.sample_rate).integrated_loudness(speech.samples), 1)

    found = {}
    for name in ("en_US-ljspeech-medium", "en_US-john-medium", "en_US-kristin-medium"):
        with load(name) as speaker:
            found[name] = level(speaker, None, "en")
    with load(voices("kokoro")) as speaker:
        firsts = {speaker.reader.language_of(voice): voice for voice in reversed(speaker.voices)}
        for voice in (*firsts.values(), "am_michael", "af_nicole", "af_heart+am_michael"):
            found[voice] = level(speaker, voice, speaker.reader.language_of(voice))
    print(found)
    assert all(abs(lufs + 19) <= 1.5 for lufs in found.values())


def test_thirty_prompts_become_mu_law_files_within_one_lu(voxkiln, sentences, tmp_path):
    short = (ROOT / "configs/sentences/en.short.txt").read_text().splitlines()
    (rows := tmp_path / "prompts.csv").write_text(
        "".join(f"p{n}|{text}\n" for n, text in enumerate([*short, *sentences][:30]))
    )
    assert voxkiln("say", "en_US-ljspeech-medium", "--batch", rows, "-o", tmp_path / "out", "format=mulaw").code == 0
    levels = []
    for file in (tmp_path / "out").glob("*.ulaw"):
        command = ["ffmpeg", "-nostats", "-f", "mulaw", "-ar", "8000", "-i", file, "-af", "ebur128", "-f", "null", "-"]
        levels.append(
            float(re.findall(r"I: +(\S+) LUFS", subprocess.run(command, capture_output=True, text=True).stderr)[-1])
        )
    print(f"by FFmpeg's meter, the prompts are from {min(levels)} to {max(levels)} LUFS")
    assert len(levels) == 30 and max(levels) - min(levels) <= 1
