"""No clip gets a word that it does not say, unless it is flagged. The quick tests use eSpeak's speech."""

import random

import numpy as np
import pytest

from tests.support import ROOT
from tests.support.segment import RATE, account_in, join, judge, ljspeech
from voxkiln.runtime.audio.files import read_audio
from voxkiln.runtime.audio.samples import resample
from voxkiln.runtime.text.espeak_speech import espeak_speech
from voxkiln.train.segmenting.comparing import Comparison, unsure_words
from voxkiln.train.segmenting.cutting import TWO_SPEAKERS, SpeechRegion, Stretch, stretches
from voxkiln.train.segmenting.script import Script, joined, read_script

LINES = (ROOT / "configs" / "sentences" / "en.txt").read_text().splitlines()[:6]
OTHER_WORDS = (ROOT / "configs" / "demo_corpus.txt").read_text().split()[:150]


def unread(count):
    return " ".join(random.Random(0).choices(OTHER_WORDS, k=count)) + ".\n"


@pytest.fixture
def segment(voxkiln, tmp_path):
    def run(text, *files, whisper="null"):
        (tmp_path / "text").write_text(text or "", "utf-8")
        keys = (
            "language=en-us",
            f"whisper={whisper}",
            f"out={tmp_path / 'out'}",
            *[f"text={tmp_path / 'text'}"] * bool(text),
        )
        outcome = voxkiln("segment", *files, *keys)
        assert outcome.code == 0, outcome.err
        return account_in(tmp_path / "out") | {"err": outcome.err}

    return run


@pytest.fixture
def script(tmp_path):
    def read(text):
        (tmp_path / "text").write_text(text, "utf-8")
        return read_script(tmp_path / "text")

    return read


@pytest.fixture
def talk(tmp_path):
    spoken = [np.trim_zeros(speech.samples) for speech in espeak_speech(LINES, "en")]
    return join(list(zip(LINES, spoken, strict=True)), tmp_path / "talk.wav")


def test_an_interview_after_unread_front_matter(segment, talk, tmp_path):
    turns = "".join(f"{'ANN' if n % 2 else 'BO'}: {line} (laughs)\n" for n, line in enumerate(LINES))
    account = segment(unread(1600) + turns, tmp_path / "talk.wav")
    assert judge(account, talk) == 1 and [clip["text"] for clip in account["clips"]] == LINES
    assert [entry["text"] for entry in account["text_left_out"][1:]] == ["BO: ANN:", "(laughs)"]


def test_a_guess_is_flagged_and_much_lost_speech_is_warned_of(segment, talk, tmp_path):
    account = segment(f"DANGER: {LINES[0]} {LINES[1]}", tmp_path / "talk.wav")
    assert "'DANGER:' was taken out of its text, but may be spoken" in account["clips"][0]["doubts"]
    assert "of speech is in no clip" in account["err"]


def test_two_speakers_with_no_pause_between_them_are_left_out(script):
    class Track:
        seconds = 12

    words = script("ANN: One two.\nBO: Three four.\nANN: Five six.").words
    regions = [
        SpeechRegion(Track, 0, 3, (0, 2)),
        SpeechRegion(Track, 3.1, 6, (2, 5)),
        SpeechRegion(Track, 7, 9, (5, 6)),
    ]
    assert [each.left_out for each in stretches(regions, words)] == [None, TWO_SPEAKERS, None]


@pytest.mark.parametrize(
    ("text", "heard", "doubt"),
    [
        (
            "It has always been surpassed by the work of others.",
            "It has never been surpassed by the work of others.",
            "'never' for 'always'",
        ),
        (
            "The type was cut in the north of the country.",
            "The type was not cut in the north of the country.",
            "'not' too",
        ),
        ("It was very often printed there in red.", "It was often printed there in red.", "no 'very'"),
        ("It was printed in 1455 or so.", "It was printed in 1465 or so.", "'1465' for '1455'"),
        ("Missals, psalters, etc.", "Missiles, solters, et cetera.", None),
        ("Their knight ate two pears.", "There night eight to pairs.", None),
    ],
)
def test_a_word_is_doubted_if_it_sounds_different(text, heard, doubt):
    assert Comparison(Script(), "en-us", "en-us").doubt(text, heard, []) == (doubt and f"Whisper heard {doubt}")


def test_words_go_to_the_clip_that_says_them(script):
    text = script("DANGER: It was natural that the forms of the letters followed.\nANN: So it was. [Oswald] left.")
    clips = [
        Stretch(None, 0, 1, span, joined(text.words[span.start : span.stop]))
        for span in (range(6), range(6, 10), range(10, 14))
    ]
    heard = ["Danger, it was natural", "that the forms of the letters followed", "So it was. Oswald left."]
    Comparison(text, "en-us", "en-us").mend(clips, heard)
    assert [clip.text for clip in clips] == [
        "DANGER: It was natural",
        "that the forms of the letters followed.",
        "So it was. [Oswald] left.",
    ]


def test_only_unsure_words_count_and_not_unsure_commas():
    assert unsure_words([(" By", 0.9), (",", 0.2), (" Sch", 0.9), ("offer", 0.3), (".", 0.9)]) == ["Schoffer"]


@pytest.mark.real
@pytest.mark.parametrize(("place", "count"), [(0, 400), (4, 1600)])
def test_real_speech_is_found_beyond_unread_text(segment, shared_data, tmp_path, place, count):
    talk = join(ljspeech(shared_data)[:9], tmp_path / "talk.wav")
    text = " ".join([*talk.texts[:place], unread(count), *talk.texts[place:]])
    assert judge(segment(text, tmp_path / "talk.wav"), talk) == 1


@pytest.mark.real
@pytest.mark.parametrize(("clips", "unwritten"), [((1, 7, 12, 19), [1]), ((5, 8), []), ((31, 25), [])])
def test_a_short_recording_keeps_its_words_and_is_doubted(segment, shared_data, tmp_path, clips, unwritten):
    parts = ljspeech(shared_data)
    talk = join([parts[index] for index in clips], tmp_path / "talk.wav")
    account = segment(talk.script(without=unwritten), tmp_path / "talk.wav")
    assert judge(account, talk, unwritten) == 1 and all(clip["doubts"] for clip in account["clips"])


@pytest.mark.real
def test_a_word_that_may_have_crossed_to_another_file_is_flagged(segment, shared_data):
    texts = [text for text, _ in ljspeech(shared_data)[:4]]
    account = segment(" ".join(texts), *sorted((shared_data / "ljspeech-mini" / "wavs").glob("*.wav"))[:4])
    sure = [clip for clip in account["clips"] if not clip["doubts"]]
    assert sure and all(clip["text"] in texts[int(clip["source"][6:10]) - 1] for clip in sure)


@pytest.mark.real
def test_whisper_moves_a_crossed_word_back_and_doubts_only_the_wrong_one(segment, shared_data):
    files = [shared_data / "ljspeech-mini" / "wavs" / f"LJ001-000{number}.wav" for number in (1, 2, 4, 8)]
    texts = [ljspeech(shared_data)[at][0].replace("never been", "always been") for at in (0, 1, 3, 7)]
    account = segment(" ".join(texts), *files, whisper="base")
    said = [*account["clips"], *account["audio_left_out"]]
    assert [" ".join(clip["text"] for clip in said if clip["source"] == file.name) for file in files] == texts
    (flagged,) = [clip for clip in said if clip.get("doubts") or clip.get("reason")]
    assert "never" in str(flagged.get("doubts") or flagged["reason"])


@pytest.mark.real
def test_a_word_that_may_have_crossed_a_gap_in_the_script_is_flagged(segment, shared_data, tmp_path):
    """The aligner gives the `at` after this gap to the clip before it."""
    talk = join(ljspeech(shared_data)[22:], tmp_path / "talk.wav", seed=23)
    whole = " ".join(talk.texts)
    text = whole[: whole.index("of Subiaco")] + whole[whole.index("at a transition") :]
    clips = segment(text, tmp_path / "talk.wav")["clips"]
    beside = [clip for clip in clips if "monastery" in clip["text"] or "transition" in clip["text"]]
    assert len(beside) == 2 and all(clip["doubts"] or not clip["text"].endswith(" at") for clip in beside)
    assert beside[1]["doubts"] or beside[1]["text"].startswith("at ")


@pytest.mark.real
def test_two_voices_are_never_in_one_clip(segment, shared_data, tmp_path):
    """No text says who speaks, so Resemblyzer has to hear it."""
    other = resample(*read_audio(min((shared_data / "readers" / "2033").glob("*.flac"))), RATE)[: 3 * RATE]
    talk = join([ljspeech(shared_data)[1], ("", other), ljspeech(shared_data)[7]], tmp_path / "talk.wav", seed=11)
    clips = segment(None, tmp_path / "talk.wav", whisper="base")["clips"]
    voices = [[min(end, clip["end"]) - max(start, clip["start"]) > 0.25 for start, end in talk.spans] for clip in clips]
    assert np.array_equal(voices, np.eye(3))
