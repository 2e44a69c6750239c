"""`voxkiln check` finds each fault that is planted, and nothing in the other clips."""

import json
import shutil

import pytest
import soundfile

from tests.support.vits import TEXTS, tones, write_corpus
from voxkiln.train.corpus import screening


@pytest.fixture
def folder(tmp_path):
    names = ("Tom", "Ann", "Bob", "Sue", "Ken", "Pam", "Tim", "Meg", "Sam")
    corpus = write_corpus(tmp_path / "corpus", [f"{word} is here." for word in names])
    # Seed 4's highest harmonic lies where a telephone's band ends.
    soundfile.write(corpus / "wavs" / "c4.wav", tones(11), 22050)
    return corpus


def found(voxkiln, folder, *words):
    outcome = voxkiln("check", folder, "--json", *words, *["eval.whisper=null"] * ("whisper=base" not in words))
    assert outcome.code == 0, outcome.err
    return json.loads(outcome.out)


def kinds(voxkiln, folder, *words):
    return {(finding["id"], finding["kind"]) for finding in found(voxkiln, folder, *words)["findings"]}


@pytest.mark.parametrize(
    ("wave", "rate", "kind"),
    [
        (tones(11), 22050, None),
        ((4 * tones(11)).clip(-1, 1) * 0.2, 22050, "clipped"),
        (tones(11, 4.0), 22050, "speaking rate"),
        (tones(11) / 30, 22050, "level"),
        (tones(11, 1.0, 8000), 8000, "low sample rate"),
        (tones(0, 0.8), 22050, "duplicate audio"),
    ],
)
def test_doubtful_audio(voxkiln, folder, wave, rate, kind):
    soundfile.write(folder / "wavs" / "c4.wav", wave, rate)
    assert kinds(voxkiln, folder, "language=en") == ({("c4", kind)} if kind else set())


@pytest.mark.parametrize(("text", "kind"), [("Tom", "duplicate text"), ("Zo_e", "reserved symbol")])
def test_doubtful_text(voxkiln, folder, text, kind):
    (folder / "metadata.csv").write_text((folder / "metadata.csv").read_text().replace("Ken", text), "utf-8")
    assert kinds(voxkiln, folder, "language=en", "phonemizer=graphemes") == {("c4", kind)}


def test_coverage_and_what_was_not_checked(voxkiln, folder):
    shutil.copy(folder / "wavs" / "c0.wav", folder / "wavs" / "spare.wav")
    result = found(voxkiln, folder, "language=en-us")
    assert {"?", "θ"} <= set(result["coverage"]["missing"]) and "b" in result["coverage"]["rare"]
    assert result["coverage"]["counts"]["h"] == 9 and result["unlisted"] == ["wavs/spare.wav"]
    assert set(found(voxkiln, folder)["not_checked"]) == {"phonemes", "transcripts"}
    voxkiln("check", folder, "whisper=base").refused("language=")


def test_worker_processes_find_what_threads_do(voxkiln, folder, monkeypatch):
    (folder / "wavs" / "c1.wav").write_bytes(b"RIFF")
    in_threads = found(voxkiln, folder, "language=en")
    monkeypatch.setattr(screening, "PROCESSES_FROM_CLIPS", 9)
    assert found(voxkiln, folder, "language=en") == in_threads and len(in_threads["rejected"]) == 1


def test_the_page_keeps_text_as_text(voxkiln, tmp_path):
    folder = write_corpus(tmp_path / "corpus", ["<b>x</b>", "<b>x</b>", *TEXTS[:2]])
    with (folder / "metadata.csv").open("a") as file:
        file.write("<script>|gone\n")
    outcome = voxkiln("check", folder, f"out={tmp_path}")
    assert "4 accepted" in outcome.out and "1 rejected, 1 doubtful" in outcome.out
    page = (tmp_path / "check.html").read_text("utf-8")
    assert "&lt;script&gt;" in page and "&lt;b&gt;x" in page and "<script" not in page
    assert page.count("<svg") == 3 and page.count("<circle") == 4


@pytest.mark.real
def test_whisper_finds_a_transcript_that_is_not_the_clips(voxkiln, shared_data, tmp_path):
    lines = (shared_data / "ljspeech-mini" / "metadata.csv").read_text("utf-8").splitlines()
    (tmp_path / "wavs").symlink_to(shared_data / "ljspeech-mini" / "wavs")
    (tmp_path / "metadata.csv").write_text(f"{lines[1]}\nLJ001-0008|was always so admired.\n", "utf-8")
    assert kinds(voxkiln, tmp_path, "language=en", "whisper=base") == {("LJ001-0008", "transcript")}
