"""What `check` says about prompts, with their single words, beeps and stage directions. The speech is eSpeak's."""

import json

import numpy as np
import pytest
import soundfile

from tests.support import ROOT
from voxkiln.runtime.audio.samples import resample
from voxkiln.runtime.text.espeak_speech import espeak_speech

SENTENCES = (ROOT / "configs" / "sentences" / "en.txt").read_text().splitlines()[:9]
RATE = 16_000


def said(*texts, language="en-us"):
    return [resample(np.trim_zeros(each.samples), each.sample_rate, RATE) for each in espeak_speech(texts, language)]


@pytest.fixture
def check(voxkiln, tmp_path):
    def run(rows, *words):
        for name, (_, audio, *rate) in rows.items():
            soundfile.write(tmp_path / f"{name}.wav", audio, *rate or [RATE])
        (tmp_path / "metadata.csv").write_text("".join(f"{name}|{row[0]}\n" for name, row in rows.items()), "utf-8")
        return json.loads(voxkiln("check", tmp_path, "--json", "whisper=null", *words).out)

    return run


def test_only_what_is_wrong_stands_out(check):
    rows = {f"s{n}": row for n, row in enumerate(zip(SENTENCES, said(*SENTENCES), strict=True))}
    letter, word, bye, locked, aside, phone = said(
        "E", "Two", "Good bye.", "It is locked.", "It is in a way fine.", "Call me back on Tuesday."
    )
    beep = np.sin(np.arange(RATE) * 2 * np.pi * 700 / RATE) / 4
    rows |= {
        "short": ("E", letter[: RATE // 4]),
        "slow": ("Two", resample(word, RATE, 2 * RATE)[: round(0.7 * RATE)]),
        "aside": ("It is (in a way) fine.", aside),
        "described": ("[this is a beep]", beep * 0.9),
        "beep": ("Hello there.", beep),
        "noise": ("Good morning.", np.random.default_rng(0).normal(0, 0.1, RATE)),
        "direction": ("Good bye. [laughs]", bye),
        "remark": ("It is locked. (emphasis)", locked),
        "narrow": ("Call me back on Tuesday.", resample(phone, RATE, 8000), 8000),
    }
    result = check(rows, "language=en-us")
    assert [(entry["id"], "describes a sound" in entry["reason"]) for entry in result["rejected"]] == [
        ("described", True)
    ]
    assert {(finding["id"], finding["kind"]) for finding in result["findings"]} == {
        ("beep", "no speech"),
        ("noise", "no speech"),
        ("direction", "stage direction"),
        ("remark", "stage direction"),
        ("narrow", "low sample rate"),
    }
    assert result["notes"][1:] == ["17 of 17 clips have no sound above 8000 Hz, so a voice at 22050 Hz will sound dull"]


def test_a_symbol_that_espeak_writes_is_not_blamed_on_the_row(check):
    from voxkiln.runtime.text.phonemizers import phonemizer

    text = "Введите пароль и нажмите решётку, теперь февраль."
    assert "^" in "".join(phonemizer("espeak", "ru").read(text))
    result = check({"a": (text, *said(text, language="ru"))}, "language=ru", f"audio.sample_rate={RATE}")
    assert not result["findings"] and "^" not in result["coverage"]["counts"]
