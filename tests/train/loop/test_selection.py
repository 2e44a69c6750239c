"""The real penalty, on real recordings and published voices, with and without a recogniser."""

import numpy as np
import pytest

from voxkiln.eval.options import EvalOptions
from voxkiln.pipeline.stages.train import PenaltyScorer
from voxkiln.runtime import Speech, load
from voxkiln.runtime.audio.files import read_audio
from voxkiln.train.loop.run import SpokenText, ValidationSample

pytestmark = pytest.mark.real

RATE, HOP = 22050, 256
NOISE = np.random.default_rng(0).standard_normal(40 * RATE)
FAULTS = {
    "silence": lambda audio: 0 * audio,
    "no samples": lambda audio: audio[:0],
    "not numbers": lambda audio: np.nan * audio,
    "a constant": lambda audio: 0 * audio + 0.3,
    "30 s of silence after": lambda audio: np.pad(audio, (0, 30 * RATE)),
    "2 s of silence before": lambda audio: np.pad(audio, (2 * RATE, 0)),
    "30 s of hiss after": lambda audio: np.append(audio, 1e-3 * NOISE[: 30 * RATE]),
    "30 s of an offset after": lambda audio: np.pad(audio, (0, 30 * RATE), constant_values=0.3),
    "noise": lambda audio: audio.std() * NOISE[: len(audio)],
    "noise at 10 dB under": lambda audio: audio + 0.3 * audio.std() * NOISE[: len(audio)],
    "a buzz": lambda audio: audio.std() * np.resize(NOISE[:HOP], len(audio)),
    "a buzz at 10 dB under": lambda audio: audio + 0.3 * audio.std() * np.resize(NOISE[:HOP], len(audio)),
    "the first half": lambda audio: audio[: len(audio) // 2],
    "the first four fifths": lambda audio: audio[: len(audio) * 4 // 5],
    "the second half": lambda audio: audio[len(audio) // 2 :],
    "said twice": lambda audio: np.tile(audio, 2),
}


def assert_the_clean_voice_ranks_first(bundle, corpus, whisper, faults=FAULTS, clips=4):
    rows = [line.split("|") for line in (corpus / "metadata.csv").read_text("utf-8").splitlines()[:clips]]
    recorded = [Speech(*read_audio(next((corpus / "wavs").glob(f"{row[0]}.*")))) for row in rows]
    with load(bundle) as speaker:
        spoken = [speaker.speak(row[-1], seed=0).samples for row in rows]
    scorer = PenaltyScorer(EvalOptions(whisper=whisper, utmos=None, dnsmos=False, distill_mos=False), "en-us")

    def penalty(change):
        said = (Speech(change(audio).astype(np.float32), RATE) for audio in spoken)
        samples = [ValidationSample(row[-1], *pair, None) for row, *pair in zip(rows, said, recorded, strict=True)]
        measures = scorer.measures([SpokenText(sample.text, sample.spoken) for sample in samples], [])
        return sum((measures.penalties | scorer.penalties(samples, HOP)).values())

    clean, faulty = penalty(np.copy), {name: penalty(FAULTS[name]) for name in faults}
    print(f"clean {clean:.2f}", *(f"{name} {value:.2f}" for name, value in faulty.items()), sep="; ")
    assert not {name: value for name, value in faulty.items() if not value > clean}


def test_every_fault_ranks_below_the_clean_voice(ljspeech_voice, shared_data):
    assert_the_clean_voice_ranks_first(ljspeech_voice, shared_data / "ljspeech-mini", None)


def test_a_recogniser_does_not_upset_the_order(ljspeech_voice, shared_data):
    faults = ["not numbers", "2 s of silence before", "the first half"]
    assert_the_clean_voice_ranks_first(ljspeech_voice, shared_data / "ljspeech-mini", "base", faults, 2)
