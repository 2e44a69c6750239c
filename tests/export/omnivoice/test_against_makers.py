"""The fp32 graphs and the engine against the makers' own package, on the stand-in checkpoint."""

import json
import math
import subprocess
import sysconfig
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from tests.support import omnivoice as support
from voxkiln.runtime import load
from voxkiln.runtime.audio.measures import largest_error
from voxkiln.runtime.engines.omnivoice import instruct, length
from voxkiln.runtime.engines.omnivoice.decoding import schedule
from voxkiln.runtime.engines.omnivoice.pauses import shorten_pauses
from voxkiln.runtime.engines.omnivoice.prompt import Voice, languages

pytestmark = pytest.mark.real

LENGTHS = (1, 37, 150)
TEXTS = ("Hi", "Well [laughter]. the  end [sigh][nod].", "你好 （世界） ok 再见", "नमस्ते 42, こんにちは! é" * 4)
INSTRUCTS = (
    ("Male, low pitch,", False),
    ("female，elderly", True),
    ("男,british accent", True),
    ("child, 四川话", False),
)
SCHEDULES = [(steps, shift) for steps in (1, 2, 7, 8, 16, 20, 24, 25, 32, 50, 64) for shift in (0.05, 0.1, 1.0, 3.0)]
UTTERANCES = {
    "plain": {"text": "The kiln is still warm.", "seed": 1},
    "designed": {"text": "你好，世界。", "seed": 2, "language": "zh", "instruct": "female", "speed": 1.4, "steps": 9},
    "unguided": {"text": "No guidance.", "seed": 3, "guidance": 0, "t_shift": 1.0, "duration": 0.8},
    "cloned": {"text": "It cooled overnight.", "seed": 4, "language": "en", "ref_text": support.WORDS},
}
MAKERS_NAMES = {"steps": "num_step", "guidance": "guidance_scale", "voice": "ref_audio"}
NOBODY = Voice(np.empty((8, 0), np.int64))


def clips():
    generator = np.random.default_rng(0)
    for index in range(30):
        spans = [
            generator.normal(0, generator.choice([0, 2e-3, 4e-3, 0.1]), generator.integers(20000)) for _ in range(7)
        ]
        yield str(index), (np.round(np.concatenate(spans) * 32768) / 32768).astype(np.float32)


@pytest.fixture(scope="module")
def utterances(tmp_path_factory):
    voice = support.recording(tmp_path_factory.mktemp("voice") / "quiet.wav", level=0.05)
    return UTTERANCES | {"cloned": UTTERANCES["cloned"] | {"voice": str(voice)}}


@pytest.fixture(scope="module")
def makers(peer_python, utterances, tmp_path_factory):
    folder = tmp_path_factory.mktemp("makers")
    np.savez(folder / "clips.npz", **dict(clips()))
    questions = {
        "checkpoint": str(support.checkpoint()),
        "utterances": {
            name: {MAKERS_NAMES.get(key, key): value for key, value in request.items()}
            for name, request in utterances.items()
        },
        "lengths": LENGTHS,
        "texts": TEXTS,
        "instructs": INSTRUCTS,
        "schedules": SCHEDULES,
        "clips": str(folder / "clips.npz"),
    }
    (folder / "questions.json").write_text(json.dumps(questions))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PIP_NO_DEPS", "1")
        python = peer_python("omnivoice")
    arguments = (sysconfig.get_path("purelib"), folder / "questions.json", folder / "answers.npz")
    subprocess.run([python, Path(__file__).with_name("makers.py"), *arguments], check=True)
    return dict(np.load(folder / "answers.npz"))


@pytest.fixture(scope="module", params=["lean", "bridge"])
def speaker(request):
    with load(support.bundle(request.param, "fp32")) as speaker:
        yield speaker


def test_the_stand_in_has_exactly_the_tensors_that_the_makers_expect(makers):
    assert list(makers["loading faults"]) == []


@pytest.mark.parametrize("name", UTTERANCES)
def test_the_exact_pass_generates_the_makers_tokens_and_audio(makers, speaker, utterances, name):
    [codes] = support.codes(speaker, refresh=1, **utterances[name])
    np.testing.assert_array_equal(codes, makers[f"codes {name}"])
    # Their finishing goes through 16 bits.
    assert (
        largest_error(makers[f"audio {name}"], speaker.speak(refresh=1, loudness="model", **utterances[name]).samples)
        < 2e-4
    )


@pytest.mark.parametrize("frames", LENGTHS)
def test_logits_and_decoded_samples_agree(makers, speaker, frames):
    engine = speaker.engine
    target = np.random.default_rng(frames).integers(0, 1025, (8, frames))
    voice = Voice(np.random.default_rng(0).integers(0, 1024, (8, 5)), "Ah.")
    prediction, _ = engine.backbone.whole(engine.prompter.prompt("Hello there.", voice, "en", None), target)
    # The export takes each codebook's mean logit away, which no softmax can tell.
    theirs = makers[f"logits {frames}"]
    logits = largest_error(theirs - theirs.mean(axis=-1, keepdims=True), engine.backbone.logits(prediction))
    samples = largest_error(makers[f"decoded {frames}"], engine.codec.decode(target % 1024))
    print(f"{frames} frames: logits within {logits:.2g}, samples within {samples:.2g}")
    assert logits <= 1e-4
    assert samples <= 1e-5


def test_prompts_and_lengths_agree(makers, speaker):
    for index, text in enumerate(TEXTS):
        assert speaker.engine.prompter.prompt(text, NOBODY, None, None).ids.tolist() == makers[f"ids {index}"].tolist()
        assert length.frames_for(text, NOBODY, 1.3) == makers[f"frames {index}"]
    assert [
        hex(code) for code, value in enumerate(makers["weights"]) if length.character_weight(chr(code)) != value
    ] == []


def test_vocabularies_agree(makers):
    assert sorted(languages()) == list(makers["languages"])
    assert sorted(instruct.WORDS) == list(makers["instruct words"])
    ours = [instruct.instruction(words, "你好" if chinese else "Hello") for words, chinese in INSTRUCTS]
    assert ours == list(makers["instructs"])


def test_schedules_agree_even_where_rounding_decides(makers):
    for steps, shift in SCHEDULES:
        times = makers[f"times {steps} {shift}"].tolist()
        for cells in range(8, 6000, 56):
            totals = np.cumsum([math.ceil(cells * (end - start)) for start, end in pairwise(times)]).clip(max=cells)
            assert np.cumsum(schedule(cells, steps, shift)).tolist() == [*totals[:-1], cells]


def test_pauses_are_cut_at_the_same_samples(makers):
    for name, clip in clips():
        ours = shorten_pauses(clip, pause_ms=200, lead_ms=100, trail_ms=200)
        np.testing.assert_array_equal(ours, makers[f"trimmed {name}"])
