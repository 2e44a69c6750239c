"""A voice through its life: its corpus changes, speakers join, and it keeps its ids, its name and its history."""

import json
import shutil

import numpy as np
import pytest
import soundfile
import torch
import yaml

from tests.support import build
from tests.support.vits import QUICK, TEXTS, tones, write_corpus
from voxkiln.runtime import load
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.engines.vits.layout import config_file
from voxkiln.runtime.engines.vits.voice import Voice
from voxkiln.train.data.alphabet import speakers_for
from voxkiln.train.data.fingerprint import CorpusFingerprint
from voxkiln.train.data.prepared import Clip, Prepared
from voxkiln.train.loop.checkpoints import Checkpoints

SMALL = ("trainer.segment_frames=8", *QUICK)
TWO = [f"{('nora', 'pau')[number % 2]}|{text}" for number, text in enumerate(TEXTS)]


def add_clips(corpus, rows, first):
    (corpus / "wavs").mkdir(parents=True, exist_ok=True)
    with (corpus / "metadata.csv").open("a", encoding="utf-8") as file:
        for number, row in enumerate(rows, first):
            soundfile.write(corpus / "wavs" / f"c{number}.wav", tones(number), 22050)
            file.write(f"c{number}|{row}\n")
    return corpus


def correct(corpus, old, new):
    (corpus / "metadata.csv").write_text((corpus / "metadata.csv").read_text().replace(old, new))


def piper_json(folder):
    bundle = Bundle.open(folder)
    return json.loads(bundle.file(config_file(bundle)).read_text("utf-8"))


def stored(out):
    return torch.load(out / "checkpoints" / "last.ckpt", weights_only=True)


def held_out(out):
    return {
        entry.audio
        for entry in Checkpoints(out / "checkpoints").summary().record.fingerprint.entries()
        if entry.split == "held"
    }


def takes(folder):
    with load(folder) as speaker:
        return {name: speaker.speak("Hi.", voice=name, seed=0, loudness="model").samples for name in speaker.voices}


def prepared(rows, held=()):
    clips = [
        Clip(id=name, text=text, symbols=text.lower(), audio=audio, samples=1, held_out=name in held)
        for name, text, audio in rows
    ]
    return Prepared(
        folder=".", sample_rate=1, language="en", phonemizer="espeak", phonemizer_language="en", clips=clips
    )


def test_a_fingerprint_knows_a_clip_by_its_recording_or_by_its_row():
    fingerprint = CorpusFingerprint.of(
        prepared([("a", "A", "1"), ("b", "B", "2"), ("c", "C", "3"), ("d", "D", "4")], held="ad")
    )
    later = prepared([("renamed", "A", "1"), ("b", "Be", "2"), ("c", "C", "denoised"), ("e", "E", "5")], held="be")
    assert fingerprint.changes(later) == [
        "1 clip added",
        "1 clip removed",
        "1 transcript corrected",
        "1 recording changed",
    ]
    assert [clip.id for clip in fingerprint.split(later).split(held_out=True)] == ["renamed", "e"]
    back = CorpusFingerprint.of(fingerprint.split(later), fingerprint).split(
        prepared([("b", "B", "2"), ("d", "D", "4")])
    )
    assert [clip.id for clip in back.split(held_out=True)] == ["d"]
    assert fingerprint.mostly_overlaps(later) and not fingerprint.mostly_overlaps(
        prepared([("a", "X", "7"), ("b", "Y", "8")])
    )


def spoken_by(speaker, rows):
    data = prepared(rows)
    return data.model_copy(update={"clips": [clip.model_copy(update={"speaker": speaker}) for clip in data.clips]})


def test_another_speaker_of_the_same_script_is_another_speaker():
    base = Voice(sample_rate=1, language="en", phonemizer_language="en", symbols={}, speakers={"ana": 0, "cy": 1})
    ana, bo = spoken_by("ana", [("1", "A", "a1")]), spoken_by("bo", [("1", "A", "b1")])
    assert speakers_for(bo, base, None, CorpusFingerprint.of(ana)) == {"ana": 0, "cy": 1, "bo": 2}
    assert not CorpusFingerprint.of(ana).mostly_overlaps(spoken_by("ana", [("1", "A", "b1")]))


def test_a_speaker_who_had_no_name_keeps_id_0_under_a_later_one():
    base = Voice(sample_rate=1, language="en", phonemizer_language="en", symbols={}, speakers={"default": 0, "bo": 1})
    first, bo = [("1", "A", "a1")], spoken_by("bo", [("1", "A", "b1")])
    fingerprint = CorpusFingerprint.of(bo, CorpusFingerprint.of(prepared(first)).with_speaker_name("default"))
    both = bo.model_copy(update={"clips": bo.clips + spoken_by("ana", first).clips})
    assert speakers_for(both, base, None, fingerprint) == {"ana": 0, "bo": 1}


def test_the_same_command_carries_on_over_a_changed_corpus(voxkiln, tmp_path):
    corpus, out = write_corpus(tmp_path / "corpus"), tmp_path / "out"
    words = ("build", "voice", f"data={corpus}", f"out={out}", "trainer.max_steps=2", "until=train", *SMALL)
    assert voxkiln(*words, "release.license=cc-by-nc-4.0").code == 0
    held = held_out(out)
    correct(corpus, "Big ship.", "Big sheep.")
    add_clips(corpus, ["Vision.", "Thumb."], 20)
    outcome = voxkiln(*words, "release.license=mit")
    assert [terms["terms"] for terms in stored(out)["voxkiln"]["record"]["history"]["inherited"]] == ["cc-by-nc-4.0"]
    assert "2 clips added; 1 transcript corrected" in outcome.err and "resuming at step 2" in outcome.err
    assert {int(state["step"]) for part in stored(out)["optimizer_states"] for state in part["state"].values()} == {4}
    assert held <= held_out(out) and (out / "checkpoints" / "round-1" / "best.ckpt").exists()
    assert "already trained for 4" in voxkiln(*words).err

    other = add_clips(tmp_path / "other", ["One.", "Two.", "Ten.", "Six."], 40)
    refusal = voxkiln(*words, f"data={other}")
    refusal.refused("another out=", "restart=true")
    assert refusal.err.index("base=") < refusal.err.index("restart=true")

    correct(corpus, "Thumb.", "Thumbs.")
    collapsed = voxkiln(*words, "trainer.learning_rate=1")
    assert collapsed.code == 1 and "before a good checkpoint" in collapsed.err


@pytest.mark.real
def test_another_phonemizer_and_a_second_speaker_grow_the_model(voxkiln, tmp_path):
    corpus, out = write_corpus(tmp_path / "corpus"), tmp_path / "out"
    words = ("build", "voice", f"data={corpus}", f"out={out}", "trainer.max_steps=1", "model.symbols=8", *SMALL)
    assert voxkiln(*words, "until=train").code == 0
    symbols = stored(out)["voxkiln"]["voice"]["symbols"]
    (corpus / "metadata.csv").write_text("".join(f"c{n}|zoe|{text}\n" for n, text in enumerate(TEXTS)))
    add_clips(corpus, ["abe|Quiz.", "abe|Jazz.", "abe|Fox."], 20)
    outcome = voxkiln(*words, "phonemizer=graphemes", "until=export")
    assert "the phonemizer is graphemes" in outcome.err and "8 transcripts read otherwise" in outcome.err
    voice = stored(out)["voxkiln"]["voice"]
    assert voice["speakers"] == {"zoe": 0, "abe": 1} and voice["symbols"].items() > symbols.items()
    steps = [int(state["step"]) for state in stored(out)["optimizer_states"][0]["state"].values()]
    assert set(steps) == {1, 2} and steps.count(2) > 10 * steps.count(1)


@pytest.mark.real
def test_a_speaker_is_added_to_a_single_voice_that_stays_as_it_was(tiny_voice, tmp_path):
    corpus = add_clips(tmp_path / "corpus", [*TEXTS[:3], "Vision."], 20)
    keys = (f"data={corpus}", f"base={tiny_voice.parent / 'checkpoints' / 'last.ckpt'}", "speaker=abe")
    after = takes(build("voice", tmp_path / "out", *keys, "trainer.max_steps=2", "until=export", *SMALL))
    assert "ʒ" not in piper_json(tmp_path / "out")["phoneme_id_map"]
    assert list(after) == ["default", "abe"] and not np.array_equal(*after.values())
    np.testing.assert_allclose(after["default"], takes(tiny_voice)["default"], atol=1e-5)


@pytest.mark.real
def test_one_speaker_of_a_base_starts_a_single_voice(voxkiln, two_speaker_voice, tiny_corpus, tmp_path):
    keys = (f"data={tiny_corpus}", f"base={two_speaker_voice}", "trainer.max_steps=1", "trainer.frozen_share=0.9")
    words = ("build", "voice", f"out={tmp_path}", *keys, "decoder=hifi-gan", "until=export", *SMALL)
    voxkiln(*words).refused("speaker=NAME", "base_speaker=NAME")
    voxkiln(*words, "base_speaker=c").refused("a, b")
    assert voxkiln(*words, "base_speaker=b").code == 0
    theirs, (ours,) = takes(two_speaker_voice), takes(tmp_path).values()
    assert voxkiln(*words, "base_speaker=b", "speaker=c", "restart=true").code == 0
    assert piper_json(tmp_path)["speaker_id_map"] == {"b": 0, "c": 1}
    assert np.abs(ours - theirs["b"]).max() < 1e-5 and not np.allclose(*theirs.values(), atol=1e-4)


@pytest.mark.real
def test_what_the_first_release_trained_keeps_its_speakers_ids(released_voxkiln, voxkiln, tmp_path):
    corpus, out = write_corpus(tmp_path / "corpus", TWO), tmp_path / "out"
    words = ("build", "voice", f"data={corpus}", f"out={out}", "trainer.max_steps=1", "until=export", *SMALL)
    released_voxkiln(*(word for word in words if "sherpa_words" not in word))
    old = shutil.copytree(out, tmp_path / "old")
    other = shutil.copytree(out, tmp_path / "other")
    assert "the phonemizer is graphemes" in voxkiln(*words, f"out={other}", "phonemizer=graphemes", "until=train").err
    assert "already trained" in voxkiln(*words, "until=train").err
    add_clips(corpus, ["abe|Quiz.", "abe|Jazz."], 20)
    assert voxkiln(*words).code == 0
    grown = [out]
    for name in ("bundle", "checkpoints/last.ckpt"):
        grown.append(tmp_path / f"from-{len(grown)}")
        assert voxkiln(*words, f"base={old / name}", f"out={grown[-1]}").code == 0
    for folder in grown:
        assert piper_json(folder)["speaker_id_map"] == {"nora": 0, "pau": 1, "abe": 2}
        assert len(Bundle.open(folder).manifest.rounds) == 2


@pytest.mark.acceptance
def test_a_voice_from_its_first_round_to_a_strangers_next(voxkiln, mock_hub, tiny_voice, tmp_path):
    corpus, out, ids = write_corpus(tmp_path / "corpus", TWO), tmp_path / "out", {"nora": 0, "pau": 1}
    (corpus / "SYNTHETIC.txt").write_text("a tone generator")
    base = shutil.copytree(tiny_voice, tmp_path / "base", ignore=shutil.ignore_patterns("manifest.json", "probes"))
    (base / "MODEL_CARD").write_text("The base's terms.")
    (tmp_path / "licence.txt").write_text("Our terms.")
    release = {"name": "kiln", "license": "CC-BY-4.0", "credit": "The Kiln choir", "dataset": "kiln/voices"}
    declared = (
        *(f"release.{key}={value}" for key, value in release.items()),
        f"release.license_file={tmp_path}/licence.txt",
    )
    training = (f"base={base / 'model.onnx'}", "trainer.max_steps=2", "trainer.frozen_steps=1", "until=export", *SMALL)
    words = ("build", "voice", f"out={out}", *training)

    def check(folder, speakers, rounds):
        bundle, content = Bundle.open(folder), piper_json(folder)
        manifest = bundle.manifest
        assert (content["speaker_id_map"], content["default_speaker_id"]) == (speakers, 0)
        assert "en_US-kiln-x_low.onnx" in manifest.files and content["dataset"] == "kiln"
        assert manifest.release.model_dump() == content["release"] == release
        texts = sorted(bundle.file(licence.file).read_text() for licence in manifest.licences if licence.file)
        assert texts == ["Our terms.", "The base's terms."]
        assert [(each.steps, each.speakers, each.synthetic) for each in manifest.rounds] == rounds

    rounds = [(2, ["nora", "pau"], "a tone generator")]
    assert voxkiln(*words, f"data={corpus}", *declared).code == 0
    check(out, ids, rounds)

    correct(corpus, "Big ship.", "Big sheep.")
    assert "1 transcript corrected" in voxkiln(*words, f"data={corpus}").err
    check(out, ids, rounds := rounds * 2)

    before, third = takes(out), add_clips(tmp_path / "third", ["Zebra quiz.", "Jazz.", "Fox.", "Thumb."], 20)
    words += (f"data={third}", "speaker=abe")
    assert voxkiln(*words).code == 0
    check(out, ids := ids | {"abe": 2}, rounds := [*rounds, (2, ["abe"], None)])
    for name, take in before.items():
        np.testing.assert_allclose(takes(out)[name], take, atol=1e-5)

    half = build(
        "vits", tmp_path / "half", f"source={out}", "precision=fp16", "fast=false", "until=export", "sherpa_words=50"
    )
    check(half, ids, rounds)
    assert voxkiln(*words, "precision=fp16").code == 0 and "reproduced" in voxkiln("reproduce", out).out
    mock_hub.run("publish", half, "kiln/voice", "--checkpoint").refused("--checkpoint")
    published = mock_hub.run("publish", out, "kiln/voice", "--checkpoint")
    assert published.code == 0, published.err
    files = mock_hub.at("kiln/voice")[1]
    _, front, card = files["README.md"].decode().split("---\n", 2)
    assert (
        yaml.safe_load(front).items()
        >= {"language": ["en"], "license": "cc-by-4.0", "datasets": ["kiln/voices"]}.items()
    )
    assert card.count("Trained for 2 steps") == 3 and card.count("synthetic speech from a tone generator") == 2
    assert "The Kiln choir" in card and "en_US-kiln-x_low.onnx.json" in files
    private = (b"Zebra", b"sheep", "zˈiːbɹə".encode(), str(tmp_path).encode())
    assert not [(name, word) for name, content in files.items() for word in private if word in content]

    again = mock_hub.run(
        *words[:2],
        f"out={tmp_path / 'again'}",
        *training,
        "base=kiln/voice",
        f"data={corpus}",
        "until=null",
        "eval.intelligible=false",
    )
    assert again.code == 0 and "posterior" not in again.err, again.err
    check(tmp_path / "again", ids, [*rounds, (2, ["nora", "pau"], "a tone generator")])
    assert held_out(tmp_path / "again") == {
        e.audio
        for e in Checkpoints(out / "checkpoints").summary().record.fingerprint.entries(gone=True)
        if e.split == "held" and e.speaker != "abe"
    }
    assert "base_model: [kiln/voice]" in (tmp_path / "again" / "model-card.md").read_text()
