"""What CI can gate on: whether a voice says the words, whether it is worse than a release, and what was measured."""

import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

from tests.support import ROOT, damaged_copy
from tests.support.vits import QUICK, TEXTS, UNSCORED, fake_whisper
from voxkiln.eval import intelligibility
from voxkiln.eval.comparing import interval
from voxkiln.eval.evaluation import Baseline
from voxkiln.eval.gates import natural_gate
from voxkiln.eval.scorers.suite import Scorers
from voxkiln.eval.scores import Result
from voxkiln.eval.synthesis import truest_target
from voxkiln.pipeline.building import compose_recipe
from voxkiln.runtime import InputError, Speech
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.targets.webgpu import WebGpu

SAYS = "voice says the words in en"


@pytest.mark.parametrize(
    ("voice", "espeak", "recordings", "answer", "reference"),
    [
        # In words lost of ten, each of which is about a tenth of the characters.
        (2, 10, None, True, None),
        (4, 3, None, True, "eSpeak"),
        (4, 1, None, False, "eSpeak"),
        (4, 3, 0, False, "recordings"),
        (10, 4, None, False, "eSpeak"),
        (10, 6, 7, None, "eSpeak"),
        (4, 6, None, None, "eSpeak"),
    ],
)
def test_a_voice_is_blamed_only_where_other_speech_is_heard(stage, voice, espeak, recordings, answer, reference):
    stage.dropped_by_espeak = espeak
    others = [] if recordings is None else [stage.speech_set("recordings", [recordings] * 3, target=None)]
    checks = stage.run(stage.speech_set("voice", [voice] * 3), *others, scorers={"speaker": "not wanted"})
    result = stage.scores.results[0]
    assert (result.intelligible, result.reference and result.reference.name) == (answer, reference)
    assert checks.get(SAYS) == {True: "passed", False: "failed", None: None}[answer]


def test_opting_out_drops_the_check_and_keeps_the_answer(stage):
    stage.dropped_by_espeak = 0
    assert SAYS not in stage.run(stage.speech_set("voice", [9]), intelligible=False)
    assert stage.scores.intelligible is False


def test_a_stand_in_is_not_judged(stage):
    stage.run(stage.speech_set("voice", [9], stand_in=True))
    assert stage.scores.intelligible is None and "stand-in" in stage.scores.answers()[0]


@pytest.mark.parametrize("count", [6, 8, 12, 20])
def test_equal_takes_are_seldom_told_apart_however_few_the_sentences(count):
    generator = np.random.default_rng(count)
    takes = (generator.poisson(1.0, count) - generator.poisson(1.0, count) for _ in range(400 if count < 14 else 40))
    intervals = [interval(np.stack([take, np.full(count, 10)], axis=1).astype(float)) for take in takes]
    assert np.mean([low > 0 for low, _ in intervals]) <= 0.025


def test_the_loss_gate_has_a_key(stage):
    sets = stage.speech_set("voice", [1] * 8), stage.speech_set("float", [0] * 8)
    assert [stage.run(*sets, max_loss=limit)["voice loses no words in en"] for limit in (0.02, 0.15)] == [
        "failed",
        "passed",
    ]


@pytest.mark.parametrize("count", [3, 8])
def test_naturalness_and_likeness_are_compared_and_can_be_limited(stage, count):
    worse, better = stage.speech_set("voice", [0] * count), stage.speech_set("float", [0] * count)
    good = {utterance.speech().samples.tobytes() for utterance in better.utterances}
    fakes = {
        "utmos": SimpleNamespace(description="fake UTMOS", score=lambda clip: 3.5 + (clip.samples.tobytes() in good)),
        "speaker": SimpleNamespace(description="fake", score=lambda clip: [1.0, float(clip.samples.tobytes() in good)]),
    }

    def statuses(**limits):
        checks = stage.run(worse, better, baseline=Baseline("float", release=True), scorers=fakes, **limits)
        return [status for name, status in checks.items() if " keeps " in name]

    assert statuses() == []
    changes = {entry.measure: entry for entry in stage.scores.comparisons}
    assert changes["UTMOS"].difference == -1 and changes["UTMOS"].high == (-1 if count > 5 else None)
    assert changes["Speaker similarity"].difference == pytest.approx(0.5**0.5 - 1)
    assert statuses(max_naturalness_loss=0.5, max_likeness_loss=0.1) == ["failed", "failed"]
    assert statuses(max_naturalness_loss=1.5, max_likeness_loss=0.4) == ["passed", "passed"]


def test_a_release_that_cannot_be_compared_is_an_error(stage):
    sets = stage.speech_set("voice", [0], voice="ann"), stage.speech_set("float", [0], voice="bo")
    with pytest.raises(InputError, match="cannot be compared"):
        stage.run(*sets, baseline=Baseline("float", release=True))


@pytest.fixture
def only_espeak_is_understood(monkeypatch, tmp_path):
    """With a fake recogniser, and a fake eSpeak whose clips have a rate that tells it the sentence."""
    texts = []

    def fake_espeak(given, _):
        texts[:] = given
        return [Speech(np.array([0, 0.5], np.float32), 100 + index) for index in range(len(given))]

    hear = fake_whisper(
        lambda clip: texts[clip.sample_rate - 100] if clip.sample_rate < 1000 else "mm", str(tmp_path.name)
    )
    monkeypatch.setattr(intelligibility, "espeak_speech", fake_espeak)
    monkeypatch.setattr(Scorers, "whisper", hear)


@pytest.mark.real
def test_a_voice_that_says_nothing_fails_its_build_and_is_never_published(
    voxkiln, tiny_voice, only_espeak_is_understood, tmp_path
):
    keys = (
        "build",
        "vits",
        f"source={tiny_voice}",
        "fast=false",
        "eval.dnsmos=false",
        "eval.distill_mos=false",
        "eval.short=false",
        "eval.count=1",
        f"out={tmp_path}",
    )
    outcome = voxkiln(*keys)
    assert outcome.code == 1 and "intelligible: false on cpu" in outcome.out
    assert "Intelligible: false on cpu" in (tmp_path / "failed" / "model-card.md").read_text()
    assert voxkiln("publish", tmp_path / "failed", "me/voice", "--dry-run").code == 1

    outcome = voxkiln(*keys, "eval.intelligible=false", "--json")
    report = json.loads(outcome.out)
    assert (outcome.code, report["verdict"], report["results"][0]["intelligible"]) == (0, "verified on cpu", False)
    refusal = voxkiln("publish", report["paths"]["bundle"], "me/voice", "--dry-run")
    assert refusal.code == 1 and "does not say the words" in refusal.err


def test_a_debug_run_opts_out():
    config = compose_recipe("voice", {"trainer": "debug"})
    assert (config["eval"]["intelligible"], config["trainer"]["max_steps"], config["trainer"]["keep"]) == (
        False,
        4,
        "best",
    )


def test_a_measure_that_is_required_and_absent_exits_3(voxkiln, tiny_voice, tiny_corpus, tmp_path):
    outcome = voxkiln("eval", tiny_voice, *UNSCORED, "require=[wer,utmos]", f"out={tmp_path}", "--json")
    assert outcome.code == 3 and "eval.whisper is null" in outcome.err
    assert len(json.loads(outcome.out)["unmeasured"]) == 2
    before_training = voxkiln(
        "build", "voice", f"data={tiny_corpus}", *QUICK, "eval.require=utmos", f"out={tmp_path}/o"
    )
    assert before_training.code == 3 and "train:" not in before_training.err
    voxkiln("eval", tiny_voice, "require=[loudness]").refused("loudness")


@pytest.mark.real
def test_a_build_is_gated_against_a_release_and_not_against_its_base(voxkiln, tiny_voice, tiny_corpus, tmp_path):
    keys = (f"data={tiny_corpus}", f"base={tiny_voice}", *QUICK, "trainer.max_steps=1", "eval.count=1", "until=eval")
    outcome = voxkiln("build", "voice", *keys, f"eval.baseline={tiny_voice}", f"out={tmp_path}", "--json")
    gates = [check["name"] for check in json.loads(outcome.out)["checks"] if "loses no words" in check["name"]]
    assert gates == ["bundle loses no words in en-us against release"]
    voxkiln("build", "voice", *keys, "eval.baseline=./nowhere", f"out={tmp_path}").refused("nowhere")


def test_eval_with_nothing_to_score_names_the_cure(voxkiln, tiny_voice, tmp_path):
    def in_mirandese(copy):
        content = json.loads((copy / "model.onnx.json").read_text()) | {"language": {"code": "mwl"}}
        (copy / "model.onnx.json").write_text(json.dumps(content))

    voxkiln("eval", damaged_copy(tiny_voice, tmp_path, in_mirandese), *UNSCORED, f"out={tmp_path}").refused(
        "sentences="
    )


def test_eval_takes_a_builds_experiment(voxkiln, tiny_voice, tmp_path):
    lines = (f"out: {shutil.copytree(tiny_voice.parent, tmp_path / 'built')}", "data: elsewhere", "trainer: debug")
    lines += ("eval:", "  whisper: null", "  dnsmos: false", "  distill_mos: false", "  count: 1")
    (tmp_path / "voice.yaml").write_text("\n".join(lines))
    report = json.loads(voxkiln("eval", tiny_voice, f"experiment={tmp_path}/voice.yaml", "--json").out)
    assert (
        len(report["results"][0]["sentences"]) == 1
        and report["paths"]["report"] == f"{tmp_path}/built/eval/report.html"
    )
    (tmp_path / "voice.yaml").write_text("evel:\n  count: 1\n")
    voxkiln("eval", tiny_voice, f"experiment={tmp_path}/voice.yaml").refused("evel")


def test_another_systems_files_are_scored_as_a_system(voxkiln, tiny_voice, tiny_corpus, tmp_path):
    wavs = shutil.copytree(tiny_corpus / "wavs", tmp_path / "other")
    (tmp_path / "plain.txt").write_text("\n".join(TEXTS))
    (tmp_path / "ids.txt").write_text(f"c3|{TEXTS[3]}\nc1|{TEXTS[1]}\n")
    keys = ("language=en-us", f"out={tmp_path}/o", *UNSCORED, "--json")
    for words, first in (
        ([tiny_voice, f"systems={tiny_corpus}"], 0),
        ([wavs, f"sentences={tmp_path}/plain.txt"], 0),
        ([wavs, f"sentences={tmp_path}/ids.txt"], 3),
    ):
        *ours, theirs = json.loads(voxkiln("eval", *words, *keys).out)["results"]
        assert (theirs["target"], theirs["sentences"][0]["text"]) == ("files", TEXTS[first])
        assert theirs["sentences"][0]["seconds"] == pytest.approx(0.8 + first / 20, abs=1e-3)
        assert all(theirs["log_mel_db"] > 0 and result["speaker_similarity"] is None for result in ours)
    (wavs / "c1.wav").unlink()
    voxkiln("eval", wavs, f"sentences={tmp_path}/plain.txt", *keys).refused("7 audio files for 8")
    voxkiln("eval", wavs, f"sentences={tmp_path}/ids.txt", *keys).refused("no audio for c1")
    voxkiln("eval", wavs, *keys).refused("sentences=")


@pytest.mark.parametrize(
    ("precision", "hardware", "target"), [("fp16", True, "webgpu"), ("fp16", False, None), ("fp32", True, "cpu")]
)
def test_fp16_is_scored_on_a_hardware_adapter_which_is_faked_here(tiny_voice, monkeypatch, precision, hardware, target):
    monkeypatch.setattr(WebGpu, "__init__", lambda _: None)
    monkeypatch.setattr(WebGpu, "has_fp16_hardware", hardware)
    manifest = Bundle.open(tiny_voice).manifest.model_copy(update={"format": "webgpu", "precision": precision})
    assert truest_target(Bundle(tiny_voice, manifest)) == target


def test_the_common_languages_have_twenty_sentences():
    kokoros, pipers = "en es fr hi it ja pt zh", "de nl fa uk pl is ru ar ca cs el hu kk ne sv te vi"
    for language in f"{kokoros} {pipers} eu".split():
        assert len(set((ROOT / "configs" / "sentences" / f"{language}.txt").read_text("utf-8").splitlines())) == 20


@pytest.mark.parametrize(
    ("voice", "base", "recordings", "status"),
    [(1.8, 4.3, 4.3, "failed"), (3.6, 4.3, 4.3, "passed"), (1.8, 4.3, 2.4, "passed"), (None, 4.3, 4.3, "not_run")],
)
def test_a_voice_may_not_be_clearly_less_natural_than_both(voice, base, recordings, status):
    groups = ([Result(name="voice", label="", language="en", distill_mos=score)] for score in (voice, base, recordings))
    assert [check.status for check in natural_gate(*groups)] == [status]
