"""The makers' `supertonic` package is the oracle for the text front end and the sampling loop."""

import json
import random
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.support import ROOT, build
from voxkiln.runtime import load
from voxkiln.runtime.engines.supertonic.languages import LANGUAGES

pytestmark = pytest.mark.real

FRAGMENTS = [
    *"abZ9 ,.!?;:'\"`´“”‘’–‑—_[]|/#→←♥☆♡©\\@¯…。」』】〉》›»)}\n\t\u00a0\u3000éßﬁ½Ａ한ㅋが語йΩ😀🇰✂🙏🚀",
    *("e.g.,", "i.e.,", "<laugh>", "  ", " ,", "''"),
]
KEYS = ("text", "language", "voice", "steps", "speed", "seed")
SPEECH = [
    dict(zip(KEYS, case, strict=True))
    for case in (
        ("Hello there <laugh> — it’s 5 o’clock. Are you coming?", "en", "F1", 8, 1.05, 0),
        ("안녕하세요, 만나서 반갑습니다", "ko", "M1", 5, 0.7, 1),
        ("今日はいい天気ですね。", "ja", "F5", 1, 2.0, 2),
        ("Ça va très bien", "na", "M4", 16, 1.0, 3),
    )
]


@pytest.fixture(scope="module")
def bundle(module_path):
    return build("supertonic", module_path("dynamic"), "source=stand-in", "format=onnx", "eval.count=2")


@pytest.fixture(scope="module")
def texts(bundle):
    generator, indexer = random.Random(0), load(bundle).engine.host.indexer
    mixtures = ["".join(generator.choices(FRAGMENTS, k=generator.randint(1, 12))) for _ in range(3000)]
    sentences = [
        line
        for code in ("en", "ko")
        for line in (ROOT / f"configs/sentences/{code}.txt").read_text("utf-8").splitlines()
    ]
    return [(text, generator.choice(LANGUAGES)) for text in sentences + mixtures if not indexer.unknown(text)]


@pytest.fixture(scope="module")
def makers(bundle, texts, peer_python, module_path):
    folder = module_path("makers")
    (folder / "job.json").write_text(json.dumps({"texts": texts, "speech": SPEECH}))
    script = Path(__file__).with_name("makers.py")
    subprocess.run([peer_python("supertonic"), script, bundle, folder / "job.json", folder / "out.npz"], check=True)
    return np.load(folder / "out.npz")


def test_token_ids_and_voices_are_equal(bundle, texts, makers):
    speaker = load(bundle)
    assert len(texts) > 2500
    assert makers["voices"].tolist() == speaker.voices
    for index, (text, language) in enumerate(texts):
        assert speaker.engine.host.indexer.ids(text, language) == makers[f"ids{index}"].tolist(), text


@pytest.mark.parametrize("index", range(len(SPEECH)))
def test_audio_is_equal_given_the_same_noise(bundle, makers, index):
    ours, theirs = load(bundle).speak(**SPEECH[index], trim=False, loudness="model").samples, makers[f"audio{index}"]
    print(f"largest difference: {np.abs(ours - theirs).max()}")
    assert np.abs(theirs).max() > 0.05
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-6)
