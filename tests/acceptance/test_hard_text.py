"""The hard sentences as typed, against the same spelled out, and against the peers. About 20 minutes on two cores."""

import os
import subprocess

import numpy as np
import pytest

from tests.support import ROOT
from voxkiln.eval.options import EvalOptions
from voxkiln.eval.scorers.suite import Scorers
from voxkiln.eval.text.accuracy import character_errors, pooled_rate, word_errors
from voxkiln.runtime import Speech, load

pytestmark = pytest.mark.acceptance


@pytest.fixture
def bundle_of(request):
    """VOXKILN_TEST_VITS and VOXKILN_TEST_KOKORO name bundles that are built already."""
    built = {
        "vits": lambda: request.getfixturevalue("ljspeech_voice"),
        "kokoro": lambda: request.getfixturevalue("kokoro_build")("npm_voices=true", "format=onnx"),
    }
    return lambda family: os.environ.get(f"VOXKILN_TEST_{family.upper()}") or built[family]()


def hard(language):
    lines = (ROOT / "configs" / "sentences" / f"{language}.hard.txt").read_text("utf-8").splitlines()
    return zip(*(line.split("\t") for line in lines), strict=True)


def error_rate(spoken, clips, language):
    scorers = Scorers(EvalOptions(whisper="base"))
    heard = scorers.heard_each(scorers.recogniser_for(language), clips, language)
    errors = word_errors if language == "en" else character_errors
    return pooled_rate(errors(meant, text, language) for meant, text in zip(spoken, heard, strict=True))


@pytest.mark.parametrize(("family", "language"), [("vits", "en"), ("kokoro", "en"), ("kokoro", "zh"), ("kokoro", "ja")])
def test_typed_text_scores_as_spelled_text_does(bundle_of, family, language):
    typed, spoken = hard(language)
    with load(bundle_of(family)) as speaker:
        by_phonemes = {}

        def speak(text):
            key = tuple(line.phonemes for line in speaker.read(text, language=language))
            if key not in by_phonemes:
                by_phonemes[key] = speaker.speak(text, language=language, seed=0)
            return by_phonemes[key]

        rates = [error_rate(spoken, list(map(speak, texts)), language) for texts in (typed, spoken)]
    print(f"{family} {language}: typed {rates[0]:.1%}, spelled out {rates[1]:.1%}")
    assert rates[0] <= rates[1] + 0.02


@pytest.mark.parametrize(("family", "peer"), [("vits", "piper"), ("kokoro", "kokoro")])
def test_the_peers_on_the_same_sentences(bundle_of, peer_python, tmp_path, family, peer):
    (typed, spoken), folder = hard("en"), bundle_of(family)
    (tmp_path / "typed.txt").write_text("\n".join(typed), "utf-8")
    if family == "kokoro":
        np.savez(
            tmp_path / "voices.npz", af_heart=np.fromfile(f"{folder}/voices/af_heart.bin", "<f4").reshape(-1, 1, 256)
        )
    files = (f"{folder}/model.onnx", tmp_path / "voices.npz", tmp_path / "typed.txt", tmp_path)
    subprocess.run([peer_python("bench"), ROOT / "tests" / "peers" / "speak_lines.py", peer, *files], check=True)
    clips = [Speech(np.load(tmp_path / f"{n}.npy"), 22050 if family == "vits" else 24000) for n in range(len(typed))]
    print(f"{peer}: typed {(rate := error_rate(spoken, clips, 'en')):.1%}")
    assert rate < 0.5, "the peer did not speak, so its figure means nothing"
