"""Gates, caching and likeness, with a fake recogniser that hears what the test tells it to."""

import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

from tests.support.eval import RATE
from tests.support.vits import QUICK, UNSCORED, tones
from voxkiln.eval.acoustics.likeness import distance_db
from voxkiln.eval.acoustics.pitch import voice_pitch
from voxkiln.eval.acoustics.voicing import frame_buzz
from voxkiln.eval.options import UTMOS_REPO, UTMOS_REVISION, EvalOptions
from voxkiln.eval.report.writing import write_report
from voxkiln.eval.scorers import utmos
from voxkiln.eval.scorers.suite import Scorers
from voxkiln.runtime import InputError, Speech
from voxkiln.train.corpus.sentences import read_sentences


@pytest.mark.parametrize(
    ("base", "export", "status"),
    [
        ([0] * 20, [1] * 20, "failed"),
        ([0] * 20, [1] * 6 + [0] * 14, "failed"),
        # Real but small, then large but resting on one sentence, then only moved about.
        ([0] * 20, [1] * 4 + [0] * 16, "passed"),
        ([0] * 20, [9] + [0] * 19, "passed"),
        ([2, 0] * 10, [0, 2] * 10, "passed"),
        ([3] * 20, [3] * 20, "passed"),
        # From 7% to 32%; and too few for an interval, where a gross loss fails and one misheard phrase does not.
        ([1] * 13 + [0] * 6, [4] * 4 + [3] * 15, "failed"),
        ([0] * 6, [1] * 6, "failed"),
        ([0] * 5, [1] * 5, "passed"),
        ([0] * 2, [3, 4], "failed"),
        ([0], [4], "passed"),
    ],
)
def test_the_paired_gate(stage, base, export, status):
    checks = stage.run(stage.speech_set("q8", export), stage.speech_set("float", base))
    assert checks["q8 loses no words in en"] == status
    assert stage.scores.comparisons[0].difference == pytest.approx((sum(export) - sum(base)) / 10 / len(base))


@pytest.mark.parametrize("audio", [np.zeros(4000), np.full(4000, np.nan), np.zeros(0)])
def test_silent_or_non_finite_audio_fails_and_is_never_recognised(stage, audio):
    assert stage.run(stage.speech_set("q8", [0], audio))["q8 is audible"] == "failed"
    # The one call is for eSpeak's speech.
    assert stage.whisper.calls == 1 and stage.scores.results[0].wer == 1


@pytest.mark.parametrize("fields", [{"stand_in": True}, {"language": "mwl"}])
def test_a_stand_in_or_an_unknown_language_gets_likeness_only(stage, fields):
    checks = stage.run(stage.speech_set("q8", [0] * 20, **fields), stage.speech_set("float", [0] * 20, **fields))
    result = stage.scores.results[0]
    assert (result.wer, result.cer, stage.whisper.calls) == (None, None, 0)
    assert result.log_mel_db > 0 and result.not_measured["WER and CER"]
    assert set(checks.values()) == {"passed", "not_run"}


def test_an_interrupted_run_resumes_unless_the_scorer_changed(stage):
    whole = stage.speech_set("q8", [0] * 5)
    stage.run(whole.model_copy(update={"utterances": whole.utterances[:3]}))
    stage.run(whole)
    assert stage.whisper.calls == 5
    stage.whisper.description = "another fake recogniser"
    stage.run(whole)
    assert stage.whisper.calls == 10


def test_a_voice_that_came_to_buzz_fails(stage):
    buzz = np.tile(tones(0)[:256], 80) * np.linspace(0.3, 1, 256 * 80)
    healthy = stage.speech_set("float", [0], tones(1, 2), frame_buzz=frame_buzz(tones(1, 2), 256))
    assert (
        stage.run(stage.speech_set("tuned", [0], buzz, frame_buzz=frame_buzz(buzz, 256)), healthy)["frame-rate buzz"]
        == "failed"
    )
    assert (
        stage.run(stage.speech_set("tuned", [0], tones(2, 2), frame_buzz=frame_buzz(tones(2, 2), 256)), healthy)[
            "frame-rate buzz"
        ]
        == "passed"
    )


def test_a_voice_as_low_as_the_frame_rate_is_no_buzz():
    hertz = 86 + 8 * np.sin(np.arange(2 * RATE) * 9 / RATE)
    voice = sum(np.sin(2 * np.pi * n * np.cumsum(hertz) / RATE) for n in range(1, 20)).astype(np.float32)
    assert frame_buzz(voice, 256) < 0.1
    assert voice_pitch([voice], RATE).hertz == pytest.approx(86, rel=0.04)


def test_distance_forgives_timing_but_not_level():
    audio = tones(0, 2)
    held = np.concatenate([audio[: 256 * 40], audio[256 * 36 :]])
    assert distance_db(Speech(audio, RATE), Speech(audio, RATE)) < 1e-9
    assert distance_db(Speech(audio, RATE), Speech(held, RATE)) < 0.7
    assert distance_db(Speech(audio, RATE), Speech(audio / 4, RATE)) > 2


def test_sentences_stay_text_in_the_page_and_the_card(stage, tmp_path):
    hostile = "<script>alert(1)</script> [x](y) | b"
    stage.run(stage.speech_set("q8", [8], texts=[hostile], voice="<b>|x"))
    write_report(tmp_path, scores=tmp_path / "scores", checks=[])
    page, card = (tmp_path / "report.html").read_text(), (tmp_path / "model-card.md").read_text()
    assert "<script" not in page and "&lt;script&gt;" in page
    assert r"| \<b\>\|x |" in card


@pytest.mark.parametrize(
    "content",
    [
        "\ufeffOne two.\r\n\r\n  Three.  \r\n",
        "a|One two.\nb|Three.\n",
        "a|1 2.|One two.\nb|Three.|\n",
        "a|One two.|ann|2.5\nb|Three.|ann|1.5\n",
        "id|text|speaker\n1|One two.|ann\n2|Three.|ann\n",
        "One two.|a1.wav\nThree.|a2.wav\n",
        "a1\tOne two.\na2\tThree.\n",
        "a|prompt|p.wav|One two.\nb|prompt|q.wav|Three.\n",
        "a|prompt|p.wav|One two.|a.wav\nb|prompt|q.wav|Three.|b.wav\n",
    ],
)
def test_forms_of_test_set(tmp_path, content):
    (tmp_path / "set.txt").write_bytes(content.encode())
    assert read_sentences(tmp_path / "set.txt") == ["One two.", "Three."]


@pytest.mark.parametrize(
    ("content", "why"),
    [
        ("\n \n", "no sentences"),
        ("One.\nthis|that\n", "line 2"),
        ("...", "no words"),
        ("a|The real sentence.|retake this one\nb|And another one.|too quiet\n", "metadata.columns="),
    ],
)
def test_a_bad_test_set_is_refused_before_any_work(voxkiln, tmp_path, content, why):
    (tmp_path / "set.txt").write_text(content)
    outcome = voxkiln("build", "vits", f"eval.sentences={tmp_path / 'set.txt'}", f"out={tmp_path}")
    outcome.refused("set.txt", why)
    assert outcome.err.startswith("error: ")


@pytest.mark.parametrize(
    ("word", "why"),
    [("sentences=chat", "in ko"), ("sentences=poems", "standard"), ("voice=ann", "ann"), ("whisper=.", "safetensors")],
)
def test_bad_eval_keys(voxkiln, tiny_voice, tmp_path, word, why):
    voxkiln("eval", tiny_voice, f"out={tmp_path}", *UNSCORED, word).refused(why)


def test_bundles_and_recordings_side_by_side(voxkiln, tiny_voice, tiny_corpus, tmp_path):
    copy = shutil.copytree(tiny_voice, tmp_path / "copy")
    outcome = voxkiln("eval", tiny_voice, copy, tiny_corpus, "language=en-us", f"out={tmp_path}", *UNSCORED)
    assert outcome.code == 0
    first, second, corpus = json.loads((tmp_path / "report.json").read_text())["results"]
    assert second["log_mel_db"] < 1e-9 and first["log_mel_db"] is None
    assert 0 < first["speaker_similarity"] < 1 and corpus["cost"] is None
    cost = first["cost"]
    assert 0 < cost["real_time_factor"] < cost["cold_real_time_factor"] and cost["bytes"] > 100_000
    # Its own process has no torch in it, unlike this one.
    assert 30e6 < cost["peak_memory_bytes"] < 300e6


@pytest.mark.parametrize(
    ("word", "why"),
    [("eval.sentences=chat", "in ko"), ("eval.voice=bob", "default"), ("eval.target=cdua", "cuda")],
)
def test_a_mistake_in_evals_keys_is_refused_before_training(voxkiln, tiny_corpus, tmp_path, word, why):
    voxkiln("build", "voice", f"out={tmp_path}", f"data={tiny_corpus}", *QUICK, word).refused(why)
    assert not (tmp_path / "checkpoints").exists()


def test_bundles_with_nothing_in_common_are_not_shown_as_compared(stage):
    checks = stage.run(stage.speech_set("q8", [0], voice="ann"), stage.speech_set("float", [0], voice="bo"))
    assert checks["q8 loses no words"] == "not_run"


def test_default_utmos_weights_that_do_not_fit_are_not_measured_and_named_ones_are_refused(tmp_path, monkeypatch):
    (file := tmp_path / "other.pt").write_text("not a state dict")
    monkeypatch.setattr("voxkiln.eval.scorers.utmos.locate", lambda _: file)
    assert "not a UTMOS state dict" in Scorers(EvalOptions()).utmos
    with pytest.raises(InputError, match="not a UTMOS state dict"):
        Scorers(EvalOptions(utmos=str(file))).load_users_own()


@pytest.mark.real
def test_a_scorer_that_could_not_be_downloaded_is_used_once_it_can_be(voxkiln, tiny_voice, tmp_path, monkeypatch):
    def offline(*_, **__):
        raise ConnectionError("no network")

    monkeypatch.delenv("VOXKILN_UTMOS")
    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    words = ("build", "vits", f"source={tiny_voice}", f"out={tmp_path}", "fast=false", "until=eval", *UNSCORED)
    words += ("sherpa_words=0",)
    assert voxkiln(*words).code == 0 and "eval: unchanged" in voxkiln(*words).err

    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_, **__: tmp_path / "weights")
    fake = SimpleNamespace(description="fake UTMOS", score=lambda _: 3.5)
    monkeypatch.setattr("voxkiln.eval.scorers.utmos.Utmos", lambda *_: fake)
    voxkiln(*words)
    assert json.loads((tmp_path / "report.json").read_text())["results"][0]["utmos"] == 3.5


@pytest.mark.parametrize(("source", "revision"), [(UTMOS_REPO, UTMOS_REVISION), ("me/own", None), ("me/own@v2", "v2")])
def test_the_default_utmos_weights_are_pinned(monkeypatch, tmp_path, source, revision):
    asked = []
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_, revision: asked.append(revision) or tmp_path)
    utmos.locate(source)
    assert asked == [revision]


def test_a_voices_buzz_does_not_depend_on_the_sentences(voxkiln, tiny_voice, tmp_path):
    found = []
    for text in ("Go on.", "A red hen ran off.\nSit down."):
        (tmp_path / "lines.txt").write_text(text)
        keys = (f"sentences={tmp_path / 'lines.txt'}", *UNSCORED, f"out={tmp_path / 'out'}")
        voxkiln("eval", tiny_voice, *keys)
        found.append(json.loads((tmp_path / "out" / "report.json").read_text())["results"][0]["frame_buzz"])
    assert found[0] == found[1] > 0
