import pytest

from tests.support import build
from tests.support.vits import QUICK, TEXTS, fake_whisper
from voxkiln.eval.scorers.suite import Scorers
from voxkiln.pipeline.stages import teach
from voxkiln.runtime.bundle.manifest import Bundle


@pytest.mark.real
def test_a_voice_learns_from_a_teacher_and_inherits_its_terms(kokoro_stand_in, tmp_path):
    (tmp_path / "lines.txt").write_text("\n".join(f"{text} {text}" for text in TEXTS))
    keys = (f"teacher={kokoro_stand_in('onnx')}", f"sentences={tmp_path / 'lines.txt'}", "audio.check_fit=false")
    manifest = Bundle.open(
        build("voice", tmp_path / "out", *keys, "trainer.max_steps=1", "until=export", *QUICK)
    ).manifest
    assert "lines.txt" not in manifest.model_dump_json()
    assert "stand-in" in manifest.rounds[-1].synthetic
    assert any(each.covers.startswith("the teacher") and "Apache" in each.terms for each in manifest.licences)


def test_a_clip_that_whisper_hears_otherwise_is_dropped(tiny_voice, tmp_path, monkeypatch):
    (tmp_path / "lines.txt").write_text("A red hen.\nWe ran off.\nДа.\n", "utf-8")
    monkeypatch.setattr(Scorers, "whisper", fake_whisper(lambda _: "a red hen"))
    keys = {"teacher_voice": None, "teacher_clips": None, "teacher_check": True, "revision": None, "whisper": "base"}
    teach.run(teach.TeachOptions(teacher=tiny_voice, sentences=tmp_path / "lines.txt", language="en", **keys), tmp_path)
    assert (tmp_path / "metadata.csv").read_text() == "000|A red hen.\n"
    assert [path.name for path in (tmp_path / "wavs").iterdir()] == ["000.wav"]


def test_a_teacher_needs_sentences_and_no_recordings(voxkiln, tiny_corpus):
    voxkiln("build", "voice", "teacher=de_DE-thorsten-low", "language=de").refused("sentences=FILE")
    voxkiln("build", "voice", "teacher=de_DE-thorsten-low", f"data={tiny_corpus}", "language=de").refused("one out")
