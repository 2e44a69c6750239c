"""Recording, reviewing and building, through the routes that the page uses."""

import html
import shlex
import time

import numpy as np
import pytest
import soundfile

from tests.support import ROOT
from tests.support.segment import join
from tests.support.vits import tones
from tests.train.clone.corpora import SENTENCES, spoken
from voxkiln.pipeline.building import plan_build
from voxkiln.pipeline.config.assignments import assignments
from voxkiln.runtime import Speech
from voxkiln.runtime.errors import InputError
from voxkiln.train.corpus.metadata import read_corpus
from voxkiln.train.studio import prompts, takes
from voxkiln.train.studio.editing.table import Table
from voxkiln.train.studio.listener import Listener


def until(condition):
    while not (value := condition()):
        time.sleep(0.02)
    return value


def read_out(noise=3e-4):
    samples = np.pad(spoken()[0].samples, 8000)
    return (samples + np.random.default_rng(0).normal(0, noise, len(samples))).astype(np.float32)


@pytest.mark.parametrize(
    ("change", "kinds"),
    [
        (lambda take: take, []),
        (lambda take: (4 * take).clip(-1, 1), ["clipped"]),
        (lambda take: read_out(noise=0.02), ["noise"]),
        (lambda take: take / 40, ["quiet"]),
        (lambda take: take[:30_000], ["cut off"]),
        (lambda take: read_out(noise=0.003)[:8000], ["silence"]),
    ],
)
def test_a_takes_faults_are_named(change, kinds):
    assert [doubt.kind for doubt in takes.doubts_about(Speech(change(read_out()), 22050))] == kinds


def test_a_new_corpus_from_its_language_to_its_minutes(open_studio, tmp_path):
    tab = open_studio(folder := tmp_path / "new" / "me", language=None)
    assert not folder.exists() and tab.state()["language"] is None
    assert "Unknown language" in tab.post("language", json={"text": "klingonish"}).json()["error"]["message"]
    tab.post("language", json={"text": "en_US"})
    first = tab.get("sentences").json()
    assert "muted" in tab.take("Nothing.", np.zeros(22050)).json()["error"]["message"]
    clipped = tab.take(first["sentences"][0], (4 * read_out()).clip(-1, 1)).json()
    assert clipped["status"] == "doubtful" and "full scale" in clipped["html"]
    assert tab.take(clipped["text"], read_out(), again=clipped).json()["status"] == "fine"
    assert (folder / "metadata.csv").read_text() == f"take-0001-r2|{clipped['text']}\n"
    assert not soundfile.SoundFile(folder / "wavs" / "take-0001.wav").comment
    assert tab.state()["seconds"] == pytest.approx(spoken()[0].seconds, abs=0.5)
    after = tab.get("sentences").json()
    assert after["sentences"] == first["sentences"][1:] and 0 == first["sounds_recorded"] < after["sounds_recorded"]
    assert open_studio(folder, language=None).state()["language"] == "en-us"


def test_the_sentences_that_add_the_most_sounds_come_first():
    offer = prompts.Prompts(["aa", "abc", "abcd", "xy"], None, str).offer
    assert offer([]).sentences == ["abcd", "xy", "aa", "abc"] and offer(["abc"]).sentences[0] == "xy"
    assert (offer(["abc"]).sounds, offer(["abc"]).sounds_recorded) == (6, 3)


def test_no_sentence_to_record_is_one_that_a_voice_is_scored_on():
    scored = "\n".join(path.read_text("utf-8") for path in (ROOT / "configs" / "sentences").iterdir()).casefold()
    lists = [prompts.built_in(language) for language in prompts.built_in_languages()]
    assert len(lists) >= 9 and min(map(len, lists)) >= 20
    assert [text for sentences in lists for text in sentences if text[:-1].casefold() in scored] == []


def test_a_language_without_a_list_takes_a_file_in_its_own_order(open_studio, corpus):
    tab = open_studio(corpus, language="eu")
    assert tab.get("sentences").json()["total"] == 0 and list(tab.state()["methods"]) == ["adapt", "train"]
    upload = tab.post("uploads", params={"name": "../mine.txt"}, content="Bai.\r\nGo on!\r\nEz, ez.".encode("utf-16"))
    tab.post("sentences", params={"upload": upload.json()})
    assert tab.get("sentences").json()["sentences"] == ["Bai.", "Ez, ez."]


def test_japanese_takes_are_not_rejected_for_their_kanji(open_studio, corpus):
    tab = open_studio(corpus, language="ja")
    assert tab.take(prompts.built_in("ja")[0], read_out()).json()["status"] == "fine"
    assert "phonemizer" not in tab.get("command", params={"method": "clone"}).json()


def test_the_review_puts_doubts_first_and_keeps_text_as_text(open_studio, corpus):
    soundfile.write(corpus / "wavs" / "c2.wav", (9 * tones(2)).clip(-1, 1), 22050, format="AIFF")
    (corpus / "metadata.csv").write_text("c0|O <img\nc1|\n<b>gone|Its text.\nc2|A red hen.\n")
    tab = open_studio(corpus, checks=True)
    clips = tab.clips()
    assert [(clip_id, clip["status"]) for clip_id, clip in clips.items()] == [
        ("c2", "doubtful"),
        ("c1", "rejected"),
        ("<b>gone", "rejected"),
        ("c0", "fine"),
    ]
    assert "<img" not in clips["c0"]["html"] and "<b>gone" not in clips["<b>gone"]["html"]
    assert all(tab.get(clips[clip_id]["sound"]).content[:4] == b"fLaC" for clip_id in ("c1", "c2"))
    # A new text does not mend a recording.
    clip = tab.edit(clips["c2"], "edit", "A red pen.").json()
    assert clip["status"] == "doubtful" and tab.edit(clip, "approve").json()["status"] == "fine"
    assert tab.take("Its text.", read_out(), again=clips["<b>gone"]).json()["status"] == "fine"
    assert list(open_studio(corpus, checks=True).clips("attention")) == ["c1"]


def test_a_checked_corpus_opens_without_being_read(open_studio, corpus, voxkiln, monkeypatch):
    voxkiln("check", corpus, "language=en_US", "whisper=null", "--json")
    with monkeypatch.context() as patch:
        patch.delattr(Table, "read")
        assert open_studio(corpus).state()["checked"] and open_studio(corpus).state()["seconds"] > 2
        soundfile.write(corpus / "wavs" / "c1.wav", tones(9), 22050)
        assert not open_studio(corpus).state()["checked"]
    assert not open_studio(corpus, **{"audio.min_seconds": "3"}).state()["seconds"]


def test_what_whisper_heard_is_marked_and_can_be_taken(open_studio, corpus, monkeypatch):
    """The recogniser is a fake, which knows each clip by its length."""
    heard = {0.8: "Hi, you.", 0.85: "Hi, you.", 0.9: "A red hen.", 1.0: "The ferryman counted his marbles before the"}
    heard[1.0] += " evening bell."
    monkeypatch.setattr(Listener, "_recogniser", lambda _: lambda speech: heard[min(1, round(speech.seconds, 2))])
    tab = open_studio(corpus, whisper="fake")
    tab.take(SENTENCES[0], read_out())
    until(lambda: not tab.state()["unheard"])
    clips = tab.clips("attention")
    assert list(clips) == ["c1", "take-0001"]
    assert "<mark>twice</mark>" in clips["take-0001"]["html"] and "no 'twice'" in html.unescape(
        clips["take-0001"]["html"]
    )
    assert tab.edit(clips["c1"], "edit", clips["c1"]["heard"]).json()["status"] == "fine"
    tab.studio.close()
    assert list(open_studio(corpus, whisper="fake").studio.review.unheard()) == []


@pytest.mark.real
def test_a_long_recording_is_segmented_and_its_left_out_speech_taken_back(open_studio, corpus, tmp_path):
    talk = join(
        [(text, np.trim_zeros(s.samples)) for text, s in zip(SENTENCES, spoken(), strict=True)], tmp_path / "a.wav"
    )
    tab = open_studio(corpus)
    files = {"recording": ("my talk.wav", (tmp_path / "a.wav").read_bytes()), "text": ("t.txt", talk.script([2]))}
    body = {key: tab.post("uploads", params={"name": n}, content=content).json() for key, (n, content) in files.items()}
    tab.post("segment", json=body)
    job = until(lambda: (job := tab.state()["jobs"]["segment"])["state"] != "running" and job)
    assert job["state"] == "done" and "1 piece of speech" in job["result"], job
    assert " ".join(row.text for row in read_corpus(corpus).rows[3:]).split() == talk.script([2]).split()

    (speech,) = open_studio(corpus).clips("left-out").values()
    assert "my_talk.wav at 0:0" in html.unescape(speech["html"]) and not read_corpus(corpus).unlisted
    tab.edit(speech, "take-back", SENTENCES[2])
    row = read_corpus(corpus).rows[-1]
    assert row.text == SENTENCES[2] and row.audio.parent.name == "wavs" and not tab.clips("left-out")
    assert soundfile.info(row.audio).duration == pytest.approx(talk.spans[2][1] - talk.spans[2][0], abs=0.5)
    assert tab.undo().status_code == 200 and len(tab.clips("left-out")) == 1


@pytest.mark.parametrize("method", ["clone", "adapt", "train"])
def test_each_command_that_is_shown_is_one_that_build_takes(open_studio, corpus, method):
    tab = open_studio(corpus, **{"metadata.delimiter": "bar", "audio.max_seconds": "9"})
    command = tab.get("command", params={"method": method, "more": "release.credit='Ann B'"}).json()
    program, verb, recipe, *words = shlex.split(command)
    plan = plan_build(recipe, assignments(words))
    assert (program, verb, plan.out.name, plan.keys["release.credit"]) == ("voxkiln", "build", method, "Ann B")
    for more in ("--show", "out=elsewhere", "a='b"):
        assert tab.post("build", json={"method": method, "more": more}).status_code == 400


@pytest.mark.real
def test_a_build_can_be_stopped_and_a_failure_gives_its_reason(open_studio, corpus):
    tab = open_studio(corpus)
    assert "Build one first" in tab.post("say", json={"text": "Hi."}).json()["error"]["message"]
    assert [tab.post("build", json={"method": "clone"}).status_code for _ in range(2)] == [200, 409]
    tab.post("stop", params={"job": "build"})
    until(lambda: tab.state()["jobs"]["build"]["state"] == "stopped")
    tab.post("build", json={"method": "clone", "more": "clone.stepz=1"})
    job = until(lambda: (job := tab.state()["jobs"]["build"])["state"] != "running" and job)
    assert job["state"] == "failed" and "Did you mean clone.steps" in job["result"]


def test_bad_keys_and_folders_are_refused_before_the_page_opens(open_studio, corpus, voxkiln):
    voxkiln("studio", corpus, "langauge=en", "--port", 0).refused("Did you mean language")
    voxkiln("studio", corpus, "language=klingonish", "--port", 0).refused("Unknown language")
    (corpus / "metadata.csv").rename(corpus / "rows.csv")
    with pytest.raises(InputError, match=r"metadata\.file=rows\.csv"):
        open_studio(corpus)
