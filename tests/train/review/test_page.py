"""check.html and review.html: every row has its text, and every recording a player."""

import re
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile

from tests.support.segment import account_in, join
from tests.support.vits import tones, write_corpus
from tests.train.clone.corpora import SENTENCES, spoken
from voxkiln.eval.scorers.suite import Scorers
from voxkiln.train.corpus.metadata import read_corpus
from voxkiln.train.review.marking import compared


def cards(page):
    found = re.findall(r'<article[^>]* aria-label="([^"]*)"(.*?)</article>', page.read_text("utf-8"), re.DOTALL)
    return dict(found)


def sound_of(card, page):
    return page.parent / re.search(r'<audio[^>]* src="([^"]*)"', card)[1]


@pytest.mark.parametrize(
    ("text", "heard", "language", "marked"),
    [
        ("It has never been, Sir.", "it has always been sir", "en", [("never", "always")]),
        ("About 1465, in Rome.", "About fourteen sixty-five in Rome", "en", []),
        ("Say it all now.", "Say it.", None, [("all now.", "")]),
        ("今天天气很好。", "今天天汽很好", None, [("气", "汽")]),
    ],
)
def test_only_the_differing_words_are_marked(text, heard, language, marked):
    spans = compared(text, heard, language)
    assert ("".join(span.text for span in spans), "".join(span.heard for span in spans)) == (text, heard)
    assert [(span.text.strip(), span.heard.strip()) for span in spans if span.differs] == marked


def test_a_checks_page_plays_every_clip_that_it_lists_without_the_corpus(voxkiln, tmp_path):
    corpus, page = write_corpus(tmp_path / "corpus", ["Fine.", "", "Too long."]), tmp_path / "out" / "check.html"
    soundfile.write(corpus / "wavs" / "c2.wav", np.tile(tones(2, rate=8000), 70), 8000, format="AIFF")
    rows = (corpus / "metadata.csv").read_text()
    for number in range(110):
        soundfile.write(corpus / "wavs" / f"short{number}.wav", tones(number, 0.02), 22050)
    added = "".join(f"short{number}|Word {number}.\n" for number in range(110))
    (corpus / "metadata.csv").write_text(f"{rows}{added}gone|Its own words.\n")
    voxkiln("check", corpus, "audio.trim_db=null", f"out={page.parent}")
    listed = cards(page)
    assert "Its own words." in listed["gone"] and "No recording" in listed.pop("gone")
    assert "Too long." in listed["c2"] and "No text" in listed["c1"] and len(listed) == 112
    corpus = corpus.rename(tmp_path / "moved")
    assert {name: soundfile.info(sound_of(card, page)).duration for name, card in listed.items()}["c2"] == 70

    # The next page removes the copies that it does not need, and nothing else.
    mine = shutil.copy(sound_of(listed["c1"], page), page.parent / "check-audio" / "mine.flac")
    (corpus / "metadata.csv").write_text(rows)
    voxkiln("check", corpus, f"out={page.parent}")
    assert set(mine.parent.iterdir()) == {mine, *(sound_of(card, page) for card in cards(page).values())}


def test_the_advice_for_left_out_speech_can_be_followed(voxkiln, tmp_path, monkeypatch):
    """The recogniser is a fake, which hears the same words in every clip."""
    parts = [(text, np.trim_zeros(speech.samples)) for text, speech in zip(SENTENCES, spoken(), strict=True)]
    talk = join([*parts[:3], *parts[3:] * 5], tmp_path / "talk.wav")
    (tmp_path / "text.txt").write_text(" ".join(SENTENCES[:3]))
    fake = SimpleNamespace(name="a fake", description="a fake", transcribe=lambda *_: SENTENCES[0])
    fake.transcribe_with_chances = lambda *_: (SENTENCES[0], [])
    monkeypatch.setattr(Scorers, "recogniser_for", lambda *_: fake)
    out = tmp_path / "out"
    assert (
        voxkiln(
            "segment",
            tmp_path / "talk.wav",
            f"text={tmp_path}/text.txt",
            "language=en",
            "find_turns=false",
            f"out={out}",
        ).code
        == 0
    )

    left_out = account_in(out)["audio_left_out"]
    assert left_out[-1]["end"] - left_out[0]["start"] > 35 and left_out[-1]["end"] > talk.spans[-1][1] - 0.2
    lines = re.findall(r'<code class="line">(.*?)</code>', (out / "review.html").read_text("utf-8"))
    with (out / "metadata.csv").open("a") as file:
        file.writelines(f"{line}\n" for line in lines)
    rows = read_corpus(out).rows[-len(left_out) :]
    assert [row.text for row in rows] == [entry["heard"] for entry in left_out] == [SENTENCES[0]] * len(left_out)
    for row, entry in zip(rows, left_out, strict=True):
        assert soundfile.info(row.audio).frames / 22050 == pytest.approx(entry["end"] - entry["start"], abs=0.01)
        assert entry["end"] - entry["start"] < 16
