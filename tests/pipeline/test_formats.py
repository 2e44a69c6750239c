"""What each version of each stored format looked like. The examples hold random weights and synthetic tones.

Never make them again to pass a test: users have such files. A new version adds its own examples.
"""

import json

import numpy as np
import pytest
import soundfile
import torch

from tests.support import build
from tests.support.formats import stored_run
from tests.support.vits import EXPORT_ONLY, QUICK, TEXTS, write_corpus
from voxkiln.pipeline.building import plan_build
from voxkiln.pipeline.stages import train
from voxkiln.runtime import InputError, load, verify
from voxkiln.runtime.audio.files import read_audio
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.verification.verdict import NOT_RUN
from voxkiln.train.data.prepared import Prepared
from voxkiln.train.loop.checkpoints import Checkpoints

_SIZES = "hidden_channels=4 latent_channels=2 filter_channels=4 text_layers=1 posterior_layers=1 decoder_channels=8"
# What the stored checkpoint's run was started with.
KEYS = (*QUICK, "held_out=1", *(f"model.{size}" for size in _SIZES.split()))
SECOND_OF_ITS_FAMILY = pytest.mark.acceptance


def assert_opens_whole(bundle, verdict):
    verification = verify(bundle, ["cpu"])
    assert verification.verdict == verdict and verification.ran_on("cpu")
    assert load(bundle).speak("Go on.", seed=0, loudness="model").samples.std() > 1e-3


@pytest.mark.parametrize("name", ["bundle-1", "bundle-1-vits-fp16", "bundle-1-kokoro-int8"])
def test_a_stored_bundle_verifies_and_speaks(stored, name):
    assert_opens_whole(stored(name), "verified on cpu")


@pytest.mark.parametrize("name", ["bundle-2-webgpu", "bundle-2-pulsar2"])
def test_a_stored_voice_in_two_graphs_verifies_and_speaks(stored, name):
    assert_opens_whole(stored(name), NOT_RUN)


def test_a_stored_bundle_of_format_3_has_its_lexicon_pace_speakers_and_rounds(stored):
    bundle = stored("bundle-3")
    assert verify(bundle, ["cpu"]).verdict == "verified on cpu"
    with load(bundle) as speaker:
        manifest = speaker.bundle.manifest
        assert (manifest.format_version, manifest.speed, manifest.release.name) == (3, 1.25, "kiln")
        assert [each.speakers for each in manifest.rounds] == [[], speaker.voices] and speaker.voices == ["ann", "bo"]
        assert [line.phonemes for line in speaker.read("A hen kiln.")] == ["ɐ ʃˈɪp ɪz."]
        # As long as the release that made it spoke it.
        assert len(speaker.speak("Is it so?", voice="bo", seed=0).samples) == 9010


def test_a_stored_run_with_rounds_and_speakers_trains_on_and_loses_nothing(stored, tmp_path):
    """The two archives are one `out=`. Its checkpoints are links to one file, and only its bundle has the lexicon."""
    out = stored_run(stored, tmp_path)
    corpus = write_corpus(
        tmp_path / "corpus", [f"{n}|{t}" for n, t in zip(["ann"] * 3 + ["bo"] * 2, TEXTS, strict=False)]
    )
    keys = (f"data={corpus}", "metadata.columns=id,speaker,text", *KEYS, "until=export")
    assert (out / "checkpoints" / "last.ckpt").samefile(out / "checkpoints" / "best.ckpt")
    lexicon = (out / "bundle" / "lexicon.tsv").read_text("utf-8")
    manifest = Bundle.open(build("voice", out, *keys, "trainer.max_steps=3", "trainer.keep=last")).manifest
    assert [(each.steps, each.clips, each.speakers) for each in manifest.rounds] == [(1, 3, []), (2, 5, ["ann", "bo"])]
    assert (manifest.speed, manifest.release.name, manifest.release.license) == (1.25, "kiln", "cc0-1.0")
    assert (out / "bundle" / "lexicon.tsv").read_text("utf-8") == lexicon
    assert {file.stat().st_nlink for file in (out / "checkpoints").glob("*.ckpt")} == {1}


def test_a_stored_source_filter_run_trains_on(stored, tmp_path):
    out = stored("checkpoint-2")
    keys = (f"data={write_corpus(tmp_path / 'corpus', TEXTS[:3])}", "decoder=source-filter", *KEYS, "until=train")
    before = Checkpoints(out / "checkpoints").summary().record
    build("voice", out, *keys, "trainer.max_steps=2")
    after = Checkpoints(out / "checkpoints").summary().record
    assert (before.steps, after.steps, after.round_steps, after.decoder) == (1, 2, 0, "source-filter")


@pytest.mark.real
def test_a_stored_checkpoint_with_rounds_exports_the_stored_bundle(stored, tmp_path):
    out = stored_run(stored, tmp_path)
    again = build("vits", tmp_path / "again", f"source={out / 'checkpoints' / 'best.ckpt'}", *EXPORT_ONLY)
    for voice in ("ann", "bo"):
        said, before = (
            load(each).speak("A hen kiln.", voice=voice, seed=0, loudness="model").samples for each in (again, out)
        )
        assert said == pytest.approx(before, abs=1e-6) and said.std() > 1e-4


@pytest.mark.real
@pytest.mark.parametrize(
    ("keys", "verdict", "changed"),
    [
        ("kokoro languages=en-us format=audiocpp", NOT_RUN, ("kokoro-q8_0.gguf", "native.json")),
        pytest.param(
            "kokoro languages=en-us format=crispasr precision=bf16",
            NOT_RUN,
            ("native.json",),
            marks=SECOND_OF_ITS_FAMILY,
        ),
        pytest.param(
            "kokoro languages=en-us format=onnx", "verified on cpu", ("native.json",), marks=SECOND_OF_ITS_FAMILY
        ),
        pytest.param(
            "supertonic stand_in.width=16 format=onnx", "verified on cpu", ("probes/",), marks=SECOND_OF_ITS_FAMILY
        ),
        ("supertonic stand_in.width=16 buckets=40 calibration_utterances=1", NOT_RUN, ("probes/", "calibration/")),
        ("omnivoice format=lean", NOT_RUN, ("probes/", "head.onnx")),
        ("omnivoice format=bridge", NOT_RUN, ("probes/", "omnivoice-main")),
    ],
)
def test_a_stand_in_built_by_the_first_release_verifies_and_speaks(
    released_voxkiln, voxkiln, tmp_path, keys, verdict, changed
):
    """`changed` is what CHANGELOG.md says that a new build writes otherwise."""
    released_voxkiln("build", *keys.split(), "source=stand-in", "until=export", f"out={tmp_path}")
    assert_opens_whole(tmp_path / "bundle", verdict)
    outcome = voxkiln("reproduce", tmp_path)
    differing = [line.split()[1] for line in outcome.out.splitlines() if line.startswith("failed")]
    assert outcome.code == bool(changed) and not [name for name in differing if not name.startswith(changed)]


@pytest.mark.real
def test_reproducing_a_stored_voice_names_what_differs(stored, voxkiln):
    outcome = voxkiln("reproduce", stored("bundle-1-vits-fp16"), f"source={stored('checkpoint-1') / 'last.ckpt'}")
    # Its JSON held words of its corpus, and it had no word list, no metadata for one and no plan for the kernels.
    assert outcome.code == 1 and [
        line.split()[1] for line in outcome.out.splitlines() if line.startswith("failed")
    ] == ["lexicon.txt:", "model.onnx:", "model.onnx.json:", "native.json:"]


@pytest.mark.real
def test_a_stored_checkpoint_exports_a_voice_that_sounds_like_the_stored_bundle(stored, tmp_path):
    again = build(
        "vits", tmp_path / "out", f"source={stored('checkpoint-1') / 'last.ckpt'}", "until=export", "sherpa_words=50"
    )
    said, before = (
        load(bundle).speak("Go on.", seed=0, loudness="model").samples for bundle in (again, stored("bundle-1"))
    )
    assert said == pytest.approx(before, abs=1e-4) and said.std() > 1e-3


def training_options(out):
    keys = dict(word.split("=") for word in (*KEYS, f"data={out}", f"out={out}", "trainer.max_steps=2"))
    (options,) = (stage.options for stage in plan_build("voice", keys).stages if stage.name == "train")
    return options


def test_a_stored_run_resumes_on_its_stored_data(stored, tmp_path):
    prepared = Prepared.open(stored("prepared-1"))
    assert [len(read_audio(prepared.folder / clip.audio)[0]) for clip in prepared.clips] == [11466, 11466]
    stored("checkpoint-1").rename(tmp_path / "checkpoints")
    before = Checkpoints(tmp_path / "checkpoints").summary().record
    train.run(training_options(tmp_path), tmp_path / "trained", prepared.folder)
    after = Checkpoints(tmp_path / "checkpoints").summary().record
    assert (before.steps, after.steps, after.identity) == (1, 2, before.identity)
    assert not list(tmp_path.glob("checkpoints/earlier-*"))


@pytest.mark.parametrize(("penalty", "best_step"), [(9.0, 1), pytest.param(3.0, 2, marks=pytest.mark.real)])
def test_a_stored_run_keeps_its_best_until_a_better_one_comes(stored, tmp_path, monkeypatch, penalty, best_step):
    checkpoints = Checkpoints(stored("checkpoint-1").rename(tmp_path / "checkpoints"))
    assert checkpoints.summary().record.best.step == 1
    # A fake judge: of the stored best, and then of the new step.
    scripted = iter([6.0, penalty])
    monkeypatch.setattr(train.PenaltyScorer, "penalties", lambda *_: {"scripted": next(scripted)})
    train.run(training_options(tmp_path), tmp_path / "trained", stored("prepared-1"))
    assert checkpoints.summary(checkpoints.best).record.steps == best_step and checkpoints.at(1).exists()


def test_a_newer_version_of_each_is_refused(stored, voxkiln, tmp_path):
    for file in (stored("bundle-1") / "manifest.json", stored("prepared-1") / "prepared.json"):
        file.write_text(json.dumps(json.loads(file.read_text()) | {"format_version": 5}))
    checkpoint = torch.load(file := stored("checkpoint-1") / "last.ckpt", weights_only=True)
    checkpoint["voxkiln"]["format_version"] = 3
    torch.save(checkpoint, file)
    voxkiln("verify", tmp_path / "bundle-1").refused("Upgrade")
    voxkiln("build", "vits", f"source={file}", f"out={tmp_path / 'out'}").refused("Upgrade")
    with pytest.raises(InputError, match="Upgrade"):
        Prepared.open(tmp_path / "prepared-1")


@pytest.mark.real
def test_a_run_of_the_first_release_trains_on_though_its_clips_are_trimmed_otherwise(released_voxkiln, tmp_path):
    corpus = write_corpus(tmp_path / "corpus", TEXTS[:3])
    for file in (corpus / "wavs").iterdir():
        # That release kept all from this click on.
        soundfile.write(file, np.r_[np.full(100, 0.9), np.zeros(20_000), read_audio(file)[0]], 22050)
    keys = (f"data={corpus}", "until=train", *(key for key in KEYS if not key.startswith("sherpa")))
    released_voxkiln("build", "voice", *keys, "trainer.max_steps=1", f"out={tmp_path / 'out'}")
    before = Checkpoints(tmp_path / "out" / "checkpoints").summary().record
    build("voice", tmp_path / "out", *keys, "trainer.max_steps=2")
    after = Checkpoints(tmp_path / "out" / "checkpoints").summary().record
    assert (after.steps, after.round_steps, after.identity) == (2, 0, before.identity)
