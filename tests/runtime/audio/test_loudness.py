"""Loudness, against pyloudnorm and the standard's own tone."""

import numpy as np
import pyloudnorm
import pytest

from tests.support.vits import tones
from voxkiln.runtime import InputError, load
from voxkiln.runtime.audio.loudness import CEILING, amplified, at_loudness, loudness
from voxkiln.runtime.speaking import levels


def test_the_standards_tone_reads_as_the_standard_says():
    tone = np.sin(2 * np.pi * 997 * np.arange(96_000) / 48_000).astype(np.float32)
    assert loudness(tone, 48_000) == pytest.approx(-3.01, abs=0.01)
    assert loudness(tone * 0, 48_000) is None and loudness(tone[:2000], 48_000) == pytest.approx(-3.01, abs=0.1)


@pytest.mark.parametrize("rate", [8000, 22_050, 44_100])
def test_it_agrees_with_pyloudnorm_across_both_gates(rate):
    audio = np.concatenate([tones(seed, 1.0, rate) * level for seed, level in enumerate((1, 0, 0.05, 0.6))])
    assert loudness(audio, rate) == pytest.approx(pyloudnorm.Meter(rate).integrated_loudness(audio), abs=0.2)


def test_the_limiter_touches_only_what_is_near_a_peak():
    audio = tones(0) / 4
    audio[10_000] = 0.9
    louder = amplified(audio, 6, 22_050)
    assert np.abs(louder).max() <= CEILING * 1.0001
    assert np.ptp(np.flatnonzero(~np.isclose(louder, audio * 10 ** (6 / 20)))) < 0.031 * 22_050
    assert loudness(at_loudness(audio, -10, 22_050), 22_050) == pytest.approx(-10, abs=0.1)


def test_a_voice_has_one_gain_for_every_text(tiny_voice):
    with load(tiny_voice) as speaker:
        gains = set()
        for text in ("Go on.", "A red hen ran off. Sit down."):
            own, quiet, usual = (
                speaker.speak(text, seed=0, **keys).samples for keys in ({"loudness": "model"}, {"loudness": -35}, {})
            )
            np.testing.assert_allclose(quiet, own * (gain := quiet.std() / own.std()), atol=1e-6)
            gains.add(round(float(gain), 4))
            assert loudness(usual, 22_050) == pytest.approx(-19, abs=1.5)
        assert len(gains) == 1
        with pytest.raises(InputError, match="loudness"):
            speaker.speak("Go on.", loudness=0)


def test_a_level_is_remembered_until_the_measure_changes(tiny_voice, tmp_path, monkeypatch):
    def level():
        with load(tiny_voice) as speaker:
            return speaker.speak("Go on.", seed=0, loudness=-35).samples.std()

    monkeypatch.setenv("VOXKILN_CACHE", str(tmp_path))
    monkeypatch.setattr(levels.VoiceLevels, "_measure", lambda *_: -30)
    before = level()
    monkeypatch.setattr(levels.VoiceLevels, "_measure", lambda *_: -10)
    assert level() == before
    monkeypatch.setattr(levels, "_measure_version", lambda: ["edited"])
    assert level() == pytest.approx(before / 10, rel=1e-3)
