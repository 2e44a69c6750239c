"""`build clone` from the command line, on the narrow stand-in, which is fitted like the real model and says nothing."""

import json
import re

import numpy as np
import pytest
import soundfile
import torch

from tests.support import build
from tests.train.clone.corpora import SENTENCES, STAND_IN, UNSCORED, spoken, write_corpus
from voxkiln.export.kokoro import fetch
from voxkiln.export.kokoro.checkpoint import read_checkpoint
from voxkiln.export.kokoro.graph import weight_shapes
from voxkiln.export.kokoro.stand_in import NARROW, random_weights
from voxkiln.runtime import load
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.storage import files_under
from voxkiln.train.segmenting import segmenting


def test_a_clone_is_a_verified_bundle_with_one_named_voice(stand_in_clone):
    manifest = Bundle.open(stand_in_clone).manifest
    assert json.loads((stand_in_clone / "report.json").read_text())["verdict"] == "verified on cpu"
    assert (manifest.format, manifest.weights, manifest.speed) == ("onnx", "stand-in", 1.1)
    assert manifest.lexicon and manifest.release.license == "cc-by-4.0"
    with load(stand_in_clone) as speaker:
        assert speaker.voices == ["am_Ann"]
    card = (stand_in_clone / "model-card.md").read_text()
    assert "# Ann" in card and "is a clone of a real person's voice" in card and "fitted to 4 clips" in card


def test_only_the_norms_the_symbols_and_the_first_kernels_change(stand_in_clone):
    stock, fitted = random_weights(weight_shapes(NARROW)), read_checkpoint(stand_in_clone / "fitted" / "model.pth")
    changed = {name for name in stock if not np.array_equal(stock[name], fitted[name])}
    assert {"decoder.generator.resblocks.0.adain1.0.fc.bias", "decoder.encode.conv1.weight"} <= changed
    allowed = r".*\.fc\.bias|text_encoder\.embedding\.weight|decoder\.(en|de)code.*\.conv[12]\.weight"
    assert [name for name in changed if not re.fullmatch(allowed, name)] == []


def test_nothing_that_is_shared_holds_the_corpus(stand_in_clone):
    shared = [*files_under(stand_in_clone / "bundle").values(), *files_under(stand_in_clone / "fitted").values()]
    for file in (*shared, stand_in_clone / "model-card.md"):
        for word in ("ferryman", "heron", "crease", "meadow", "Thursday", "take0", "private-speaker"):
            assert not any(word.encode(form) in file.read_bytes() for form in ("utf-8", "utf-32-le")), (file, word)


def test_the_report_gives_likeness_and_plays_a_recording_beside_the_voice(stand_in_clone):
    page = (stand_in_clone / "report.html").read_text().partition("<h2>")[0]
    assert re.search(r"reaches -?\d+% of what the speaker&#39;s own .* the starting voice reaches -?\d+%", page)
    # Tests have no CAM++, so Resemblyzer scores what it was the loss of.
    assert "flatters" in page
    played = page.split("<article>")[1]
    assert any(text in played for text in SENTENCES) and played.count("<audio") == 3


def test_the_fitted_folder_is_a_source_for_any_format(voxkiln, stand_in_clone, tmp_path):
    keys = f"source={stand_in_clone / 'fitted'}", "format=crispasr", "until=export"
    manifest = Bundle.open(build("kokoro", tmp_path, *keys)).manifest
    assert "voices/am_Ann.gguf" in manifest.files and manifest.weights == "stand-in"
    assert manifest.details["clones"]["am_Ann"]["fit"] == "full"
    assert voxkiln("reproduce", stand_in_clone).code == 0


def test_a_full_clones_voice_is_refused_on_other_weights(voxkiln, stand_in_clone, tmp_path):
    keys = "source=stand-in", f"voices={stand_in_clone / 'fitted' / 'voices'}", f"out={tmp_path}"
    voxkiln("build", "kokoro", *keys).refused("am_Ann", "its own weights", "clone.fit=style")


@pytest.mark.real
def test_a_style_alone_is_a_voice_file_and_is_scored_beside_a_full_fit(voxkiln, spoken_corpus, tmp_path):
    outcome = voxkiln(
        "build", "clone", f"data={spoken_corpus}", *STAND_IN, *UNSCORED, "clone.fit=style", f"out={tmp_path}"
    )
    assert outcome.code == 0, outcome.err
    assert re.search(r"the full fit reaches -?\d+%, which is \d+ points? (more|less)", outcome.out)
    voice = tmp_path / "fitted" / "voices" / "am_clone.bin"
    assert str(voice) in outcome.out and not (tmp_path / "fitted" / "model.pth").exists()
    styles = torch.load(voice.with_suffix(".pt"), weights_only=True)
    assert styles.shape == (510, 1, 256) and styles.numpy().tobytes() == voice.read_bytes()
    assert voxkiln("reproduce", tmp_path).code == 0


def test_a_recording_is_segmented_by_its_text_and_an_earlier_fit_is_kept(voxkiln, tmp_path):
    joined = np.concatenate([np.pad(speech.samples, 18_000) for speech in spoken()])
    soundfile.write(recording := tmp_path / "me.flac", joined, spoken()[0].sample_rate)
    (text := tmp_path / "my-diary.txt").write_text("\n".join(SENTENCES))
    (earlier := tmp_path / "out" / "fitted" / "model.pth").parent.mkdir(parents=True)
    earlier.write_text("an earlier clone")
    keys = f"data={recording}", f"text={text}", "whisper=null", "until=export"
    manifest = (build("clone", tmp_path / "out", *keys, *STAND_IN) / "manifest.json").read_text()
    assert '"clips": 4' in manifest and "my-diary" not in manifest and "me.flac" not in manifest
    assert (tmp_path / "out" / "fitted.1" / "model.pth").read_text() == "an earlier clone"


@pytest.fixture
def refusal(voxkiln, tmp_path, monkeypatch):
    """The outcome of a build that must not get as far as a download."""

    def download(*_, **__):
        pytest.fail("it went on to a download")

    monkeypatch.setattr(fetch, "download", download)
    monkeypatch.setattr(segmenting, "Scorers", download)
    return lambda data, *keys: voxkiln("build", "clone", f"data={data}", f"out={tmp_path / 'out'}", *keys)


def test_another_language_is_refused(refusal, spoken_corpus):
    refusal(spoken_corpus, "language=de").refused("language=de", "pt-br", "build voice")


def test_too_little_speech_is_refused(refusal, tmp_path):
    corpus = write_corpus(tmp_path / "corpus", count=2)
    refusal(corpus, "language=en").refused("too little", "20 s")
    refusal(corpus / "wavs" / "take0.wav", "language=en").refused("too little", "20 s")


def test_a_corpus_of_several_speakers_is_refused(refusal, tmp_path):
    corpus = write_corpus(tmp_path / "corpus", speakers=["ann", "bob", "ann", "bob", "ann"])
    refusal(corpus, "language=en", "metadata.columns=id,speaker,text").refused("2 speakers", "metadata.speakers=ann")


@pytest.mark.real
def test_a_recording_of_two_people_is_refused(refusal, shared_data, tmp_path):
    files = [
        *sorted((shared_data / "readers/1688").glob("*"))[:5],
        *sorted((shared_data / "readers/2033").glob("*"))[:2],
    ]
    soundfile.write(tmp_path / "talk.wav", np.concatenate([soundfile.read(file)[0] for file in files]), 16_000)
    refusal(tmp_path / "talk.wav", "language=en").refused("more than one speaker", "clone.check_speakers=false")
