"""Every row ends as accepted, or as rejected with its line and reason."""

import csv
import io
import json
import re
import shutil
import unicodedata

import av
import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from tests.support import build
from tests.support.vits import tones, write_corpus
from voxkiln.runtime.audio.files import read_audio
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.storage import digest
from voxkiln.runtime.text.table import table_rows
from voxkiln.train.corpus import screening
from voxkiln.train.corpus.metadata import read_corpus
from voxkiln.train.corpus.options import MetadataOptions, PrepareOptions
from voxkiln.train.corpus.prepare import prepare
from voxkiln.train.data.prepared import Clip, Prepared


@pytest.fixture
def folder(tmp_path):
    return write_corpus(tmp_path / "corpus", ["a", "b", "c"])


def check(voxkiln, folder, *words):
    outcome = voxkiln("check", folder, "--json", "language=en", "whisper=null", *words)
    assert outcome.code == 0, outcome.err
    return json.loads(outcome.out)


CLEAN = 'c0|"one\nc1|twö\nc2|"three" it is\n'


def as_csv(**dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(line.split("|") for line in CLEAN.splitlines())
    return text.getvalue().encode()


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
        CLEAN.replace("|", "\t").encode(),
        CLEAN.replace("|", ",").encode(),
        CLEAN.replace("c", "/home/ann/take 2/c").replace("|", ".flac|").encode(),
        CLEAN.replace("c", "C").encode(),
        f"My recordings\n\nFile name|Transcript\n{CLEAN}File name|Transcript\n".encode(),
        *(
            as_csv(delimiter=delimiter, quoting=quoting)
            for delimiter in "|\t,;"
            for quoting in (csv.QUOTE_MINIMAL, csv.QUOTE_ALL)
        ),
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
        (tones(0, 0.12), "too short"),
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
    write = screening._store
    monkeypatch.setattr(screening, "_store", lambda *arguments: written.append(write(*arguments)))
    soundfile.write(folder / "wavs" / "c1.wav", tones(99), 22050)
    check(voxkiln, folder)
    assert len(written) == 1
    check(voxkiln, folder, "audio.sample_rate=16000")
    assert len(written) == 4
    for cached in (tmp_path / "cache").rglob("*.wav"):
        cached.write_bytes(cached.read_bytes()[:1000])
    assert len(check(voxkiln, folder)["accepted"]) == 3 and len(written) == 7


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
        ("c0|one\nc1|twö\n".encode("cp1252"), ["line 2", "UTF-8", "metadata.encoding="]),
        ("c0|one\n".encode("utf-16-le"), ["UTF-16", "metadata.encoding=utf-16-le"]),
        (b"c0 one\nc1 two\n", ["id|text"]),
        (b"", ["id|text"]),
        (b"c0|ann|one more\nc1|bo|two less\n", ["columns 2 ('ann') and 3", "metadata.columns=id,skip,text"]),
        (b"file,text,sentence\nc0,one,two\n", ["text and sentence", "metadata.columns=id,text,skip"]),
        (b"file,speaker\nc0,ann\n", ["no text", "metadata.columns="]),
        (b"file,text\n", ["no rows"]),
        (b"x|one\ny|two\n", ["no usable rows", "wavs/x.wav"]),
    ],
)
@pytest.mark.parametrize("command", ["check", "build"])
def test_an_unusable_file_is_refused(voxkiln, folder, tmp_path, command, content, expected):
    (folder / "metadata.csv").write_bytes(content)
    words = (
        [folder]
        if command == "check"
        else ["voice", f"data={folder}", "language=en", f"out={tmp_path}", "until=prepare"]
    )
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
    corpus = read_corpus(folder, MetadataOptions(delimiter="bar", columns=("id", "text")))
    told = [entry.line for entry in [*corpus.rows, *corpus.rejected]]
    for first, last in re.findall(r"lines (\d+) to (\d+)", " ".join(corpus.notes)):
        told += range(int(first) + 1, int(last) + 1)
    assert len(told) == len(set(told))
    assert {number for number, line in enumerate(lines, start=1) if re.search(r'[^|"\s]', line)} <= set(told)


@given(
    st.lists(st.text('ab "|,;\t\n', max_size=12).map("x{}".format), min_size=3, max_size=3),
    st.sampled_from("|\t,;"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_the_csv_module_writes_is_read_or_rejected_but_never_changed(tiny_corpus, texts, delimiter, quoting):
    written = io.StringIO()
    csv.writer(written, delimiter=delimiter, quoting=quoting).writerows([f"c{n}", text] for n, text in enumerate(texts))
    lines = [(number, line) for number, line in enumerate(written.getvalue().splitlines(), start=1) if line.strip()]
    found = table_rows(lines, delimiter, None, lambda cell: cell in ("c0", "c1", "c2"))
    if len(found) == 3:
        assert [record.cells[1].split() for record in found] == [text.split() for text in texts]
    else:
        assert len(found) > 3 and any("\n" in text for text in texts)


def read(folder, content, **options):
    (folder / "metadata.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    corpus = read_corpus(folder, MetadataOptions(**options))
    return [(row.audio.stem, row.speaker, row.text) for row in corpus.rows], corpus


@pytest.mark.parametrize(
    "content",
    [
        "c0|ann|Yes, I do.\nc1|bo|No, I do not.\nc2|ann|Who knows why?",
        "c0|Yes, I do.|ann\nc1|No, I do not.|bo\nc2|Who knows why?|ann",
        "c0,ann,Yes, I do.\nc1,bo,No, I do not.\nc2,ann,Who knows why?",
        'ann,c0,"Yes, I do."\nbo,c1,"No, I do not."\nann,c2,"Who knows\nwhy?"',
        "c0|ann|Yes, 1 do.|Yes, I do.\nc1|bo|No, I do not.|\nc2|ann|Who knows y?|Who knows why?",
        "0;c0;1,5;ann;Yes, I do.\n1;c1;2,5;bo;No, I do not.\n2;c2;1,0;ann;Who knows why?",
        "client_id\tpath\tsentence\tage\nann\tc0.mp3\tYes, I do.\nbo\tc1\tNo, I do not.\t3\nann\tc2\tWho knows why?",
    ],
)
def test_speaker_columns(folder, content):
    expected = [("c0", "ann", "Yes, I do."), ("c1", "bo", "No, I do not."), ("c2", "ann", "Who knows why?")]
    assert read(folder, content)[0] == expected


def test_a_speaker_may_have_more_words_than_a_text_without_spaces(folder):
    rows, _ = read(folder, "c0|Li Na|你好\nc1|Li Na|谢谢\nc2|Li Na|再见")
    assert rows[0] == ("c0", "Li Na", "你好")


def test_when_every_clip_is_too_long_each_is_named(voxkiln, folder, tmp_path):
    words = (f"data={folder}", "language=en", "audio.max_seconds=0.6", f"out={tmp_path / 'out'}", "until=prepare")
    outcome = voxkiln("build", "voice", *words)
    outcome.refused("no usable rows", "audio.max_seconds")
    assert all(f"(c{number}): 0." in outcome.err for number in range(3))


def test_an_open_quotation_never_swallows_a_row_even_one_without_audio(folder):
    rows, corpus = read(folder, 'c0|"one\nc9|two"\nc1|"three\nc2|four"\n')
    assert [text for *_, text in rows] == ['"one', '"three', 'four"']
    assert [entry.id for entry in corpus.rejected] == ["c9"]


def test_real_quoting_beside_unbalanced_quotes(folder):
    rows, _ = read(folder, 'c0|"open\nc1|"this | ""that"""\nc2|"Whole."\n')
    assert [text for *_, text in rows] == ['"open', 'this | "that"', '"Whole."']


def test_a_setting_settles_each_ambiguity(folder):
    assert read(folder, "c0|да".encode("cp1251"), encoding="cp1251")[0] == [("c0", None, "да")]
    assert read(folder, "c0|a".encode("utf-16-le"), encoding="utf-16-le")[0] == [("c0", None, "a")]
    assert read(folder, 'c0|"a"', quoting="csv")[0] == [("c0", None, "a")]
    assert read(folder, 'c0,"a"', quoting="none", delimiter=",")[0] == [("c0", None, '"a"')]
    rows, corpus = read(folder, "c0|ann|one more\nc1|bo|two less", columns="id,speaker,text", speakers="bo")
    assert rows == [("c1", "bo", "two less")] and "metadata.speakers" in corpus.rejected[0].reason


def test_commas_in_every_text_lose_no_words(folder):
    assert read(folder, "c0,one, two\nc1,three, four")[0] == [("c0", None, "one, two"), ("c1", None, "three, four")]
    with pytest.raises(InputError, match=r"metadata\.columns="):
        read(folder, "c0, a red hen, is it\nc1, we ran off, go on")


def test_recordings_are_found_by_name_but_never_another_speakers(tmp_path):
    for name in ("ann/001.wav", "bo/001.wav", "bo/002.wav", "cy/cafe\u0301.WAV"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    _, corpus = read(tmp_path, "café|a\nann/002|b\n001|c\nann/1|d\n2|e")
    assert [(row.line, row.audio.parent.name) for row in corpus.rows] == [(1, "cy"), (4, "ann"), (5, "bo")]
    assert "no audio" in corpus.rejected[0].reason and "both ann/001.wav and bo/001.wav" in corpus.rejected[1].reason


def write_m4a(path, wave, rate):
    with av.open(str(path), "w", format="mp4") as file:
        track = file.add_stream("aac", rate=rate, layout="stereo")
        frame = av.AudioFrame.from_ndarray(np.stack([wave, wave]), format="fltp", layout="stereo")
        frame.sample_rate, frame.pts = rate, 0
        file.mux([*track.encode(frame), *track.encode(None)])


@pytest.mark.parametrize("suffix", [".flac", ".mp3", ".ogg", ".m4a", ".aiff"])
def test_every_audio_format_gives_the_same_clip(voxkiln, folder, suffix):
    (folder / "wavs" / "c0.wav").unlink()
    path, wave = folder / "wavs" / f"c0{suffix}", tones(0, 1.0, 48000)
    write_m4a(path, wave, 48000) if suffix == ".m4a" else soundfile.write(path, np.stack([wave, wave], axis=1), 48000)
    assert check(voxkiln, folder)["accepted"][0]["seconds"] == pytest.approx(1.0, abs=0.05)
    assert np.corrcoef(read_audio(path)[0][:48000], wave)[0, 1] > 0.98
    path.write_bytes(path.read_bytes()[:20])
    assert "not readable" in check(voxkiln, folder)["rejected"][0]["reason"]


def test_every_speaker_keeps_a_clip_to_train_on(tiny_corpus, tmp_path):
    folder = shutil.copytree(tiny_corpus, tmp_path / "corpus")
    (folder / "metadata.csv").write_text("".join(f"c{n}|{who}|Go {n}.\n" for n, who in enumerate("aaaaabbc")))

    def prepared(held_out):
        prepare(PrepareOptions(data=folder, language="en", held_out=held_out), tmp_path)
        return Prepared.open(tmp_path)

    assert sorted(clip.speaker for clip in prepared(2).split(held_out=True)) == ["a", "b"]
    assert sorted(clip.speaker for clip in prepared(5).split(held_out=False)) == ["a", "b", "c"]
    with pytest.raises(InputError, match="leaves a speaker none"):
        prepared(6)


def test_identity_covers_speakers_only_when_there_are_several(tmp_path):
    def identity(*speakers):
        clips = [Clip(id="", text="t", symbols="", audio=str(n), samples=1, speaker=s) for n, s in enumerate(speakers)]
        front_end = {"language": "en", "phonemizer": "espeak", "phonemizer_language": "en"}
        return Prepared(folder=tmp_path, sample_rate=1, clips=clips, **front_end).identity

    as_checkpoints_have_it = digest([1, "espeak", "en", [("0", "t", False), ("1", "t", False)]])
    assert identity(None, None) == identity("a", "a") == as_checkpoints_have_it
    assert len({identity("a", "a"), identity("a", "b"), identity("b", "a")}) == 3
