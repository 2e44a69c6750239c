"""What a voice keeps when it is exported or trained again: its lexicon, its pace, and how its text is read."""

import json
import shutil

import pytest

from tests.support import build
from tests.support.formats import stored_run
from tests.support.vits import EXPORT_ONLY, QUICK, TEXTS, write_corpus
from voxkiln.runtime import verify
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.text import espeak
from voxkiln.train.loop.checkpoints import Checkpoints

STORED = ("kiln\t/ɪz/\nhen\tship\n", 1.25)


def speaking(folder):
    bundle = Bundle.open(folder)
    return bundle.file("lexicon.tsv").read_text("utf-8") if bundle.manifest.lexicon else "", bundle.manifest.speed


def test_an_export_of_a_bundle_keeps_its_lexicon_and_pace(voxkiln, stored, tmp_path):
    outcome = voxkiln("build", "vits", f"source={stored('bundle-3')}", f"out={tmp_path / 'a'}", *EXPORT_ONLY)
    assert speaking(tmp_path / "a") == STORED and "keeps its lexicon" in outcome.err
    assert verify(tmp_path / "a").verdict == "verified on cpu"


@pytest.mark.real
def test_a_key_that_is_given_replaces_what_the_source_has(stored, tmp_path):
    (tmp_path / "empty.tsv").touch()
    keys = (f"source={stored('bundle-3')}", *EXPORT_ONLY)
    assert speaking(build("vits", tmp_path / "a", *keys, "speed=1")) == (STORED[0], 1)
    assert speaking(build("vits", tmp_path / "b", *keys, f"lexicon={tmp_path / 'empty.tsv'}")) == ("", 1.25)


@pytest.mark.real
@pytest.mark.parametrize("keys", ["precision=fp16", "format=webgpu page=false"])
def test_they_reach_another_precision_or_format_and_are_reproduced(voxkiln, stored, tmp_path, keys):
    source = f"source={stored('bundle-3')}"
    assert speaking(bundle := build("vits", tmp_path / "a", source, *EXPORT_ONLY, *keys.split())) == STORED
    assert voxkiln("reproduce", bundle, source).code == 0


@pytest.mark.real
def test_another_family_keeps_them_too(supertonic_source, tmp_path):
    (tmp_path / "words.tsv").write_text("hen\tship\n")
    keys, own = ("format=onnx", "until=export"), (f"lexicon={tmp_path / 'words.tsv'}", "speed=1.25")
    first = build("supertonic", tmp_path / "a", f"source={supertonic_source}", *keys, *own)
    assert speaking(build("supertonic", tmp_path / "b", f"source={first}", *keys)) == ("hen\tship\n", 1.25)
    assert verify(tmp_path / "b").verdict == "verified on cpu"


@pytest.mark.real
def test_a_base_hands_them_to_the_checkpoints_and_so_to_a_new_round(voxkiln, stored, tmp_path):
    corpus, out = write_corpus(tmp_path / "corpus", TEXTS[:3]), tmp_path / "out"
    keys = (f"data={corpus}", f"base={stored('bundle-3')}", "base_speaker=ann", *QUICK, "trainer.max_steps=1")
    build("voice", out, *keys, "until=train", "speed=0.8")
    record = Checkpoints(out / "checkpoints").summary().record
    assert (record.speaking.lexicon, record.speaking.speed) == (STORED[0], 0.8)
    # "A red hen." is read with the lexicon again, or it would count as another change.
    write_corpus(corpus := tmp_path / "grown", TEXTS[:4])
    outcome = voxkiln("build", "voice", f"out={out}", f"data={corpus}", *keys[1:], "until=export")
    assert "since step 1: 1 clip added\n" in outcome.err and speaking(out) == (STORED[0], 0.8)


def test_the_lexicon_of_a_base_in_another_language_is_left_out(voxkiln, stored, tiny_corpus, tmp_path):
    keys = (f"data={tiny_corpus}", f"base={stored('bundle-3')}", *QUICK, "language=de", "until=inherit")
    outcome = voxkiln("build", "voice", f"out={tmp_path / 'out'}", *keys)
    assert "left out" in outcome.err and "keeps its lexicon" not in outcome.err


class TestAnotherPhonemizerVersion:
    """eSpeak is patched to stand in for an upgrade."""

    @pytest.fixture(autouse=True)
    def upgraded(self, tiny_voice, monkeypatch):
        monkeypatch.setattr(espeak, "version", lambda: "9.9")

    @pytest.fixture
    def drifted(self, monkeypatch, tmp_path):
        # The session's cache may have an export by the other stand-in.
        monkeypatch.setenv("VOXKILN_CACHE", str(tmp_path / "cache"))
        glides = espeak.clauses_with_glides
        monkeypatch.setattr(espeak, "clauses_with_glides", lambda text, code: glides(text.replace("Oct", "Sept"), code))

    @pytest.fixture
    def export(self, voxkiln, tmp_path):
        def run(source, *words):
            return voxkiln("build", "vits", f"source={source}", f"out={tmp_path / 'again'}", *EXPORT_ONLY, *words)

        return run

    @pytest.fixture
    def checkpoint(self, tiny_voice, tmp_path):
        return shutil.copyfile(tiny_voice.parent / "checkpoints" / "last.ckpt", tmp_path / "alone.ckpt")

    def test_one_that_reads_alike_exports_without_a_warning(self, export, checkpoint):
        outcome = export(checkpoint)
        assert outcome.code == 0 and "9.9" not in outcome.err

    def test_one_that_reads_otherwise_is_refused(self, export, checkpoint, tiny_voice, stored, tmp_path, drifted):
        for source in (checkpoint, tiny_voice, stored_run(stored, tmp_path) / "checkpoints" / "last.ckpt"):
            export(source).refused("eSpeak NG 9.9", "October", "Install eSpeak NG 1.5", "build voice")

    def test_a_checkpoint_that_recorded_nothing_is_refused(self, export, stored):
        export(stored("checkpoint-1-rounds") / "last.ckpt").refused("records what the earlier version gave")

    @pytest.mark.real
    def test_the_ways_on(self, export, tiny_voice, tiny_corpus, tmp_path, drifted):
        assert export(tiny_voice, "allow_phonemizer_change=true").code == 0
        # Its corpus has no date in it, and so reads as it did in training.
        out = shutil.copytree(tiny_voice.parent, tmp_path / "out")
        bundle = build("voice", out, f"data={tiny_corpus}", "trainer.max_steps=3", *QUICK, "until=export")
        assert json.loads((bundle / "manifest.json").read_text())["details"]["phonemizer"] == "eSpeak NG 9.9"
