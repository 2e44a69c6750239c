"""The formats that `say` writes, and its batches. FFmpeg reads what libsndfile wrote."""

import os

import av
import numpy as np
import pyloudnorm
import pytest

from tests.support.serve import likeness
from voxkiln.eval.scorers.suite import Scorers
from voxkiln.runtime import load
from voxkiln.runtime.audio.writing import SYNTHETIC

ROWS = "welcome|Hi, you.\nmenu-2|A red hen ran off. Sit down.\n"


def read(path, format=None):
    with av.open(path, format=format, options={"sample_rate": "8000"} if format else {}) as container:
        stream, to_float = container.streams.audio[0], av.AudioResampler("flt")
        frames = [part.to_ndarray()[0] for frame in container.decode(stream) for part in to_float.resample(frame)]
        tags = {name.lower(): value for name, value in (container.metadata | stream.metadata).items()}
        return np.concatenate(frames), stream.rate, stream.codec_context.name, tags.get("comment", "")


@pytest.mark.parametrize(
    ("name", "keys", "raw", "rate", "codec"),
    [
        ("a.wav", ["sample_rate=16000"], None, 16000, "pcm_s16le"),
        ("a.flac", [], None, 22050, "flac"),
        ("a.ogg", [], None, 22050, "vorbis"),
        ("a.mp3", ["sample_rate=44100"], None, 44100, "mp3float"),
        ("a.wav", ["format=mulaw"], None, 8000, "pcm_mulaw"),
        ("a.ulaw", [], "mulaw", 8000, "pcm_mulaw"),
        ("a.alaw", [], "alaw", 8000, "pcm_alaw"),
    ],
)
def test_each_format_holds_the_speech_and_says_that_it_is_synthetic(
    voxkiln, tiny_voice, tmp_path, name, keys, raw, rate, codec
):
    assert voxkiln("say", tiny_voice, "A red hen.", "-o", tmp_path / name, "--seed", 0, *keys).code == 0
    samples, *found, comment = read(tmp_path / name, raw)
    assert found == [rate, codec] and (raw or comment == SYNTHETIC)
    with load(tiny_voice) as speaker:
        assert (
            likeness(np.append(samples, np.zeros(1000)), rate, speaker.speak("A red hen.", seed=0).samples, 22050) > 0.8
        )


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["a.wav", "sample_rate=100"], "sample_rate=100"),
        (["a.mp3", "sample_rate=20000"], "22050"),
        (["a.mp3", "format=mulaw"], ".ulaw, .wav"),
        (["a.wav", "format=ulow"], "mulaw"),
        (["-", "format=mp3"], "name a file"),
    ],
)
def test_a_format_that_cannot_be_written_is_refused(voxkiln, tiny_voice, tmp_path, monkeypatch, words, expected):
    monkeypatch.chdir(tmp_path)
    voxkiln("say", tiny_voice, "Go on.", "-o", *words).refused(expected)
    assert not [*tmp_path.iterdir()]


@pytest.fixture
def batch(voxkiln, tiny_voice, tmp_path):
    def run(rows, *words):
        (tmp_path / "rows.csv").write_bytes(rows if isinstance(rows, bytes) else rows.encode())
        return voxkiln("say", tiny_voice, "--batch", tmp_path / "rows.csv", "-o", tmp_path / "out", *words)

    return run


def files_in(folder):
    return {path.name: path.stat().st_ino for path in sorted(folder.glob("[!.]*"))}


def test_a_batch_is_equally_loud_and_remakes_only_what_changed(batch, tmp_path):
    # The tiny voice has little sound in a telephone's band, so only a low level leaves the limiter out of it.
    keys = "format=mulaw", "loudness=-35", "--speed", 0.5
    assert batch(ROWS, *keys).code == 0
    before = files_in(out := tmp_path / "out")
    assert list(before) == ["menu-2.ulaw", "welcome.ulaw"]
    for name in before:
        assert pyloudnorm.Meter(8000).integrated_loudness(read(out / name, "mulaw")[0]) == pytest.approx(-35, abs=0.5)
    # A kill may leave half a line in the journal.
    os.truncate(journal := out / ".voxkiln-batch.jsonl", journal.stat().st_size + 5)
    assert "0 files made" in batch(ROWS, *keys).err
    (tmp_path / "lexicon.tsv").write_text("hen\tship\n")
    assert "1 file made" in batch(ROWS, *keys, "--lexicon", tmp_path / "lexicon.tsv").err
    assert "2 files made" in batch(ROWS.replace("Hi", "Go"), *keys).err


@pytest.mark.parametrize(
    "rows",
    [
        ROWS.replace("\n", "\r\n").encode("utf-8-sig"),
        ROWS.replace("|", "\t").encode("utf-16"),
        'Note,Text,ID\nx,"Hi, you.",welcome.wav\n,A red hen ran off. Sit down.,menu-2\n,,\n',
        ROWS.replace("|", ","),
        ROWS.replace("|", ";").replace("\n", ";;\n"),
    ],
)
def test_rows_as_people_save_them_are_the_same_rows(batch, rows):
    assert batch(ROWS).code == 0
    assert "0 files made" in batch(rows).err


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        *((f"{name}|Go on.", "cannot name a file") for name in ("../up", "/abs", "a\\b", "C:x", ".hidden", "nul", "")),
        ("Welcome|Go on.", "line 1"),
        ("empty|", "no text"),
        ("three|Go on.|Go on.", "columns"),
        ("marks|?!", "nothing to speak"),
    ],
)
def test_a_bad_row_is_named_before_any_is_spoken(batch, tmp_path, row, expected):
    batch(ROWS + row).refused("rows.csv, line 3", expected)
    assert [path.name for path in tmp_path.iterdir()] == ["rows.csv"]


def test_a_batch_never_replaces_a_file_that_it_did_not_write(batch, tmp_path):
    assert batch(ROWS).code == 0
    (recording := tmp_path / "out/welcome.wav").write_bytes(b"a real prompt")
    batch(ROWS).refused("welcome.wav", "not replaced")
    assert recording.read_bytes() == b"a real prompt"


def test_check_retries_a_row_and_lists_those_that_stay_wrong(batch, monkeypatch, tmp_path):
    """The recogniser is a fake, which hears the first row right at its third take, and never hears the second."""
    answers = iter(["Bye.", "Hi, Sue.", "Hi, you.", *["A red pen."] * 4])
    monkeypatch.setattr(Scorers, "recogniser_for", lambda *_: object())
    monkeypatch.setattr(Scorers, "heard", lambda *_: next(answers))
    outcome = batch(ROWS, "--check", "--seed", 5)
    assert (outcome.code, outcome.out, next(answers, None)) == (1, "menu-2\theard as\tA red pen.\n", None)
    kept = (tmp_path / "out/welcome.wav").read_bytes()
    assert batch(ROWS, "--seed", 7).code == 0 and (tmp_path / "out/welcome.wav").read_bytes() == kept
