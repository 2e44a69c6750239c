"""Subtitles, read back by pysubs2."""

import json

import pysubs2
import pytest

from voxkiln.runtime.words import Timing, Word
from voxkiln.runtime.words.subtitles import write_subtitles

LONG = "When the kiln had cooled for two whole days, we opened the door and carried every bowl out into the yard."


def timed(text, start=3599.0):
    words = (
        Word(w.strip(".,"), start + n / 4, start + n / 4 + 0.2, (0, 0), (), f"{w} ") for n, w in enumerate(text.split())
    )
    return Timing(tuple(words))


@pytest.mark.parametrize("suffix", ["srt", "vtt"])
def test_cues_end_with_sentences_and_fit_two_lines(tmp_path, suffix):
    write_subtitles(path := tmp_path / f"a.{suffix}", timed(f"Hello there. {LONG}"), 4000)
    cues = pysubs2.load(path)
    assert " ".join(cue.plaintext.replace("\n", " ") for cue in cues) == f"Hello there. {LONG}"
    assert (cues[0].start, cues[0].end, cues[1].start) == (3_599_000, 3_599_500, 3_599_500)
    assert cues[1].plaintext.endswith("days,") and len(cues) == 3
    assert all(len(line) <= 42 for cue in cues for line in cue.plaintext.splitlines())


def test_the_users_text_is_no_markup_in_a_subtitle(tmp_path):
    for suffix in ("srt", "vtt"):
        write_subtitles(path := tmp_path / f"a.{suffix}", timed("x <b>y --> {z}"), 4000)
        assert "<b>" not in path.read_text() and path.read_text().count("-->") == 1


def test_say_writes_subtitles_that_fit_its_audio(voxkiln, tiny_voice, supertonic_dynamic, tmp_path):
    out = "-o", tmp_path / "a.wav"
    assert voxkiln("say", tiny_voice, "Go **on**. Sit down!", *out, "--subtitles", tmp_path / "a.json").code == 0
    words = json.loads((tmp_path / "a.json").read_text())["words"]
    assert [(word["text"], word["span"]) for word in words[:2]] == [("Go", [0, 2]), ("on", [5, 7])]
    assert (
        voxkiln(
            "say",
            tiny_voice,
            "# Go\n- *on*\n\nSit down! No.",
            *out,
            "--subtitles",
            tmp_path / "a.srt",
            "paragraph_pause=0",
        ).code
        == 0
    )
    assert [cue.text for cue in pysubs2.load(tmp_path / "a.srt")] == ["Go", "on", "Sit down!", "No."]
    voxkiln("say", tiny_voice, "Go.", *out, "--subtitles", tmp_path / "a.txt").refused("a.txt", ".vtt")
    voxkiln("say", supertonic_dynamic, "Go.", *out, "--subtitles", tmp_path / "b.srt").refused(
        "supertonic", "durations"
    )
