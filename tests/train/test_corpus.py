"""Every row ends as accepted, or as rejected with its line and reason."""

import json
import shutil
import unicodedata

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from tests.support import build
from tests.vits_support import tones, write_corpus
from voxkiln.train.corpus import screening
from voxkiln.train.corpus.reading import read_corpus


@pytest.fixture
def folder(tmp_path):
    return write_corpus(tmp_path / "corpus", ["a", "b", "c"])


def check(voxkiln, folder, *words):
    outcome = voxkiln("check", folder, "--json", "language=en", *words)
    assert outcome.code == 0, outcome.err
    return json.loads(outcome.out)


CLEAN = 'c0|"one\nc1|twö\nc2|"three" it is\n'


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace("\n", "\n\n||\n").encode(),
        CLEAN.replace("|", " | ").encode(),
        CLEAN.replace("|", ".wav|").encode(),
        CLEAN.replace("c", "wavs\\c").encode(),
        CLEAN.replace("|", "|1 raw|").encode(),
        CLEAN.replace("\n", "|\n").encode(),
        CLEAN.replace("|", "|anna|").replace("\n", "|\n").encode(),
        unicodedata.normalize("NFD", CLEAN).encode(),
    ],
)
def test_a_file_as_people_save_it_reads_like_the_clean_one(folder, content):
    (folder / "metadata.csv").write_bytes(content)
    corpus = read_corpus(folder)
    assert [(row.audio.name, row.text) for row in corpus.rows] == [
        ("c0.wav", '"one'),
        ("c1.wav", "twö"),
        ("c2.wav", '"three" it is'),
    ]
    assert corpus.rejected == []


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("c2", "no |"),
        ("c2|", "empty"),
        ("c2|this | that", "remove the |"),
        ("c9|gone", "wavs/c9.wav"),
        ("../c2|outside", "no audio"),
        ("c0.wav|again", "line 1"),
        ("c2|...", "nothing to pronounce"),
        ("c2|" + "far too many words " * 9, "cannot be aligned"),
    ],
)
def test_a_bad_row_is_rejected_with_its_line(voxkiln, folder, line, reason):
    (folder / "metadata.csv").write_text(f"c0|one\n\nc1|two\n{line}\n")
    result = check(voxkiln, folder)
    assert [clip["id"] for clip in result["accepted"]] == ["c0", "c1"]
    (rejected,) = result["rejected"]
    assert rejected["line"] == 4 and reason in rejected["reason"]


@pytest.mark.parametrize(
    ("audio", "reason"),
    [
        (np.zeros(22050), "silent"),
        (np.zeros(0), "silent"),
        (np.full(22050, np.nan), "not finite"),
        (tones(0, 0.2), "too short"),
        (tones(0, 21), "too long"),
        (np.zeros(22050 * 61), "too long"),
        (None, "not readable"),
    ],
)
def test_bad_audio_is_rejected(voxkiln, folder, audio, reason):
    if audio is None:
        (folder / "wavs" / "c1.wav").write_bytes(b"RIFF")
    else:
        soundfile.write(folder / "wavs" / "c1.wav", audio, 22050, "FLOAT")
    (rejected,) = check(voxkiln, folder)["rejected"]
    assert rejected["id"] == "c1" and reason in rejected["reason"]


def test_audio_is_mixed_resampled_and_trimmed(voxkiln, folder):
    wave = np.pad(tones(0, 1.0, 44100), 44100)
    soundfile.write(folder / "wavs" / "c0.wav", np.stack([wave, -wave], axis=1), 44100)
    assert check(voxkiln, folder)["accepted"][0]["seconds"] == pytest.approx(1.2, abs=0.05)
    assert check(voxkiln, folder, "audio.trim_db=null")["accepted"][0]["seconds"] == pytest.approx(3.0)


def test_only_a_changed_clip_or_setting_is_read_again(voxkiln, folder, monkeypatch, tmp_path):
    monkeypatch.setenv("VOXKILN_CACHE", str(tmp_path / "cache"))
    check(voxkiln, folder)
    written = []
    write = screening.write_audio
    monkeypatch.setattr(screening, "write_audio", lambda *arguments: written.append(write(*arguments)))
    soundfile.write(folder / "wavs" / "c1.wav", tones(99), 22050)
    check(voxkiln, folder)
    assert len(written) == 1
    check(voxkiln, folder, "audio.sample_rate=16000")
    assert len(written) == 4


def test_wavs_may_be_a_link_even_one_that_loops(folder, tmp_path):
    (folder / "wavs").symlink_to((folder / "wavs").rename(tmp_path / "elsewhere"))
    (tmp_path / "elsewhere" / "back").symlink_to(folder)
    assert len(read_corpus(folder).rows) == 3


def test_kanji_are_not_read_as_their_names(voxkiln, folder):
    (folder / "metadata.csv").write_text("c0|はい\nc1|東京\n", "utf-8")
    assert "kana" in check(voxkiln, folder, "language=ja")["rejected"][0]["reason"]


def test_out_may_lie_inside_the_corpus(voxkiln, folder):
    words = (f"data={folder}", "language=en", "until=prepare")
    build("voice", folder / "out", *words)
    (folder / "out").mkdir(exist_ok=True)
    (folder / "out" / "report.html").write_text("new")
    assert "prepare: unchanged" in voxkiln("build", "voice", f"out={folder / 'out'}", *words).err


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("c0|one\nc1|twö\n".encode("cp1252"), ["line 2", "UTF-8"]),
        ("c0|one\n".encode("utf-16-le"), ["UTF-16"]),
        (b"c0,one\nc1,two\n", ["id|text"]),
        (b"", ["id|text"]),
        (b"c0|one|anna\nc1|two|anna\n", ["third column", "anna"]),
        (b"c0|ann|one\nc1|bo|two\nc2|ann|three\nc3|bo|four\n", ["2 speakers"]),
        (b"x|one\ny|two\n", ["no usable rows", "wavs/x.wav"]),
    ],
)
@pytest.mark.parametrize("command", ["check", "build"])
def test_an_unusable_file_is_refused(voxkiln, folder, tmp_path, command, content, expected):
    (folder / "metadata.csv").write_bytes(content)
    words = [folder] if command == "check" else ["voice", f"data={folder}", "language=en", f"out={tmp_path / 'out'}"]
    voxkiln(command, *words).refused("metadata.csv", *expected)


def test_a_missing_folder_or_file_is_refused(voxkiln, folder):
    (folder / "metadata.csv").unlink()
    voxkiln("check", folder).refused("no metadata.csv")
    shutil.rmtree(folder)
    voxkiln("check", folder).refused("does not exist")


@given(st.lists(st.text('c012|" ,\t\u2028', max_size=8), max_size=8))
def test_no_line_is_ever_lost(tiny_corpus, tmp_path_factory, lines):
    folder = tmp_path_factory.mktemp("lines")
    shutil.copytree(tiny_corpus / "wavs", folder / "wavs")
    lines = ["c7|text", *lines]
    (folder / "metadata.csv").write_text("\n".join(lines), "utf-8")
    corpus = read_corpus(folder)
    filled = [number for number, line in enumerate(lines, start=1) if line.replace("|", "").strip()]
    assert sorted(entry.line for entry in [*corpus.rows, *corpus.rejected]) == filled
