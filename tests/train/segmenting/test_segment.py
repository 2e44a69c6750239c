"""Long recordings to corpora. The quick tests use eSpeak's speech, in another accent than it is aligned with."""

import json
import re
import textwrap

import numpy as np
import pytest

from tests.support import ROOT
from tests.support.segment import Joined, account_in, join, judge, ljspeech
from voxkiln.runtime.audio.files import read_audio
from voxkiln.runtime.text.espeak_speech import espeak_speech
from voxkiln.train.segmenting.script import joined, read_words

LINES = (ROOT / "configs" / "sentences" / "en.txt").read_text().splitlines()[:10]


@pytest.fixture(scope="module")
def parts():
    return [
        (text, np.trim_zeros(speech.samples)) for text, speech in zip(LINES, espeak_speech(LINES, "en"), strict=True)
    ]


@pytest.fixture
def segment(voxkiln, tmp_path):
    def run(text, *keys, audio="talk.wav"):
        (tmp_path / "text").write_bytes(text.encode())
        words = (
            tmp_path / audio,
            f"text={tmp_path / 'text'}",
            "language=en-us",
            "whisper=null",
            f"out={tmp_path / 'out'}",
        )
        return voxkiln("segment", *words, *keys)

    return run


def test_every_second_and_word_is_accounted_for(segment, voxkiln, parts, tmp_path):
    # A spoken introduction, a heading that was not read, a retake and a skipped sentence.
    talk = join([parts[9], *parts[:3], parts[2], *parts[3:5], *parts[6:9]], tmp_path / "talk.wav")
    assert segment("# Chapter <b>One</b>\n\n" + Joined(LINES[:9], []).script()).code == 0
    account = account_in(tmp_path / "out")
    assert judge(account, talk, unwritten=(0, 3)) == 1
    assert [entry["reason"].split()[:3] for entry in account["audio_left_out"]] == [
        ["speech", "that", "the"],
        ["an", "earlier", "take"],
    ]
    assert [entry["text"] for entry in account["text_left_out"]] == ["Chapter <b>One</b>", LINES[5]]
    spans = sorted((e["start"], e["end"]) for kind in ("clips", "audio_left_out", "pauses") for e in account[kind])
    assert [start for start, _ in spans] == [0, *(end for _, end in spans[:-1])]
    assert spans[-1][1] == pytest.approx(account["seconds"], abs=0.01)
    assert "&lt;b&gt;One" in (tmp_path / "out" / "review.html").read_text()
    checked = json.loads(voxkiln("check", tmp_path / "out", "language=en-us", "whisper=null", "--json").out)
    assert len(checked["accepted"]) == len(account["clips"]) and not checked["rejected"] + checked["unlisted"]


def test_late_subtitles_will_do_for_a_language_that_espeak_lacks(segment, parts, tmp_path):
    talk = join(parts, tmp_path / "talk.wav")
    segment(talk.script(), "language=mwl").refused("eSpeak lacks", "espeak=CODE")
    assert "subtitles' times" in segment(talk.subtitles(late=1.5), "language=mwl").out
    assert judge(account_in(tmp_path / "out"), talk) == 1


def test_a_corrected_corpus_is_never_replaced(segment, parts, tmp_path):
    script, rows = join(parts[:3], tmp_path / "talk.wav").script(), tmp_path / "out" / "metadata.csv"
    assert segment(script).code == segment(script).code == 0
    for hidden in (".git/config", "wavs/.trash/take.wav"):
        (tmp_path / "out" / hidden).parent.mkdir()
        (tmp_path / "out" / hidden).touch()
    segment(script).refused("take.wav is not from voxkiln segment")
    (tmp_path / "out" / hidden).unlink()
    assert segment(script).code == 0 and (tmp_path / "out" / ".git" / "config").exists()
    rows.write_text(corrected := rows.read_text() + "\n")
    segment(script).refused("metadata.csv has been changed")
    assert rows.read_text() == corrected
    (tmp_path / "out" / "segments.json").unlink()
    segment(script).refused("is not from voxkiln segment")


@pytest.mark.parametrize("kind", ["script", "subtitles"])
def test_a_text_as_people_save_it_has_the_same_words(tmp_path, kind):
    clean = getattr(Joined(LINES, [(4 * n, 4 * n + 3) for n in range(10)]), kind)()
    if kind == "script":
        other = textwrap.fill(clean, 25, break_on_hyphens=True)
    else:
        other = "WEBVTT\n\nNOTE a note\n\n" + re.sub(r"(?<=\d),(?=\d)", ".", clean).replace("\nThe", "\n- <i>The</i>")
        other += "last\n00:50.000 --> 00:51.000 align:start\n[Music]\n"
    for saved in (
        clean.encode(),
        other.encode(),
        clean.replace("\n", "\r").encode("utf-8-sig"),
        clean.encode("utf-16"),
    ):
        (tmp_path / "text").write_bytes(saved)
        assert joined(read_words(tmp_path / "text", None)) == " ".join(LINES)


@pytest.mark.real
@pytest.mark.parametrize("case", ["paragraph missing from the text", "paragraph missing from the audio, late cues"])
def test_real_speech(segment, shared_data, tmp_path, case):
    parts, missing = ljspeech(shared_data), range(12, 16)
    if "text" in case:
        talk = join(parts, tmp_path / "talk.mp3")
        text = talk.script(without=missing)
    else:
        text, missing = join(parts, tmp_path / "whole.wav").subtitles(late=1.5), ()
        talk = join(parts[:12] + parts[16:], tmp_path / "talk.mp3")
    assert segment(text, audio="talk.mp3").code == 0
    assert judge(account_in(tmp_path / "out"), talk, missing) >= 0.9


@pytest.mark.real
def test_whisper_transcribes_a_video_and_a_folder_of_clips(voxkiln, shared_data, tmp_path):
    import av

    (tmp_path / "clips").mkdir()
    for name in ("LJ001-0002.wav", "LJ001-0008.wav"):
        (tmp_path / "clips" / name).symlink_to(shared_data / "ljspeech-mini" / "wavs" / name)
    with av.open(tmp_path / "clips" / "video.mkv", "w") as video:
        picture, sound = (
            video.add_stream("mpeg4", 1, width=16, height=16),
            video.add_stream("aac", 22050, layout="mono"),
        )
        audio = read_audio(shared_data / "ljspeech-mini" / "wavs" / "LJ001-0013.wav")[0]
        frame = av.AudioFrame.from_ndarray(audio[None], format="flt", layout="mono")
        frame.sample_rate = 22050
        video.mux([*picture.encode(av.VideoFrame(16, 16)), *sound.encode(frame), *sound.encode(None)])
    assert voxkiln("segment", tmp_path / "clips", "language=en", "whisper=base", f"out={tmp_path / 'out'}").code == 0
    rows = (tmp_path / "out" / "metadata.csv").read_text().splitlines()
    for row, word in zip(rows, ("modern", "surpassed", "ugly"), strict=True):
        assert "-machine|" in row and word in row
    assert "3 rows are machine-transcribed" in voxkiln("check", tmp_path / "out", "--json").out
