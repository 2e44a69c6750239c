"""Damage each file and field of a bundle of each format, bring the hashes up to date, and see it fail."""

import json
import re
import shutil

import pytest

from tests.runtime.verification.mutants import mutants
from tests.support import build
from tests.support import omnivoice as omnivoice_support
from tests.support.supertonic import FAKE_PULSAR2
from voxkiln.runtime import verify
from voxkiln.runtime.bundle.manifest import MANIFEST, Bundle
from voxkiln.runtime.errors import VoxkilnError
from voxkiln.runtime.storage import sha256
from voxkiln.runtime.verification.checks import failed
from voxkiln.runtime.verification.verdict import file_checks

# What cannot change the speech.
HARMLESS = re.compile(
    "|".join(
        (
            # Terms, notes and labels.
            r"(LICEN[SC]E|licenses/|NOTICE|COMPILING)",
            r".*: (metadata onnxsim\.|general\.name|embedded (licenses/|g2p/versions))",
            # How it was made, and what the source said: records that no program speaks from.
            r"manifest.json: (format_version|weights|source|licences|recipe|versions|release|rounds|base_model)",
            r"manifest.json: details\.(rewrites|training|phonemizer|front_end|model_spec|reduction\.layers|rounding)",
            # Pass marks, which the code bounds; and more evidence than a check needs.
            r"manifest.json: details\.(u16\.|e(xact|rf)_snr_db changed|text_probes\..* removed)",
            r"probes/.*: (out\.durations|in\.(input_lengths|text|voice)) |probes/model/with-noise.*duration_noise",
            # More overlap than tiles need, or no tiles; and a limit that the tokenizer is under.
            r"manifest.json: details\.(receptive_field|text_vocabulary) changed|.*: metadata decoder_\w+ removed",
            # Absent, these mean what they said.
            r"manifest.json: (speed|lexicon) removed",
            r"model.onnx.json: (default_speaker_id removed|voxkiln\.phonemizer_version)",
            # It only weighs the training loss.
            r"omnivoice-config.json: audio_codebook_weights",
        )
    )
)
BUNDLES = {
    "vits-onnx": lambda get: get("two_speakers")(),
    "vits-onnx-fp16": lambda get: get("two_speakers")("precision=fp16"),
    "vits-webgpu": lambda get: get("two_speakers")("format=webgpu", "page=false"),
    "vits-pulsar2": lambda get: get("two_speakers")("format=pulsar2", "calibration_utterances=4", "pulsar2="),
    **{
        f"kokoro-{name}": lambda get, name=name: get("kokoro_stand_in")(name)
        for name in ("onnx", "audiocpp", "crispasr")
    },
    "vits-page": lambda get: get("two_speakers")("format=webgpu"),
    "kokoro-webgpu": lambda get: get("kokoro_stand_in")("webgpu", "page=false"),
    "supertonic-onnx": lambda get: get("supertonic_dynamic"),
    "supertonic-pulsar2": lambda get: get("one_compiled_bucket"),
    **{f"omnivoice-{name}": lambda _, name=name: omnivoice_support.bundle(name) for name in ("lean", "bridge")},
}
# One of each family. The rest take minutes more.
IN_CI = ("vits-webgpu", "kokoro-crispasr", "supertonic-onnx", "omnivoice-bridge")


@pytest.fixture
def two_speakers(two_speaker_voice, tmp_path):
    return lambda *keys: build(
        "vits", tmp_path / "out", f"source={two_speaker_voice}", "fast=false", "sherpa_words=9", "until=export", *keys
    )


@pytest.fixture
def one_compiled_bucket(supertonic_source, tmp_path):
    keys = (f"source={supertonic_source}", "buckets=32", "calibration_utterances=1", "until=export")
    return build("supertonic", tmp_path / "out", *keys, f"pulsar2={FAKE_PULSAR2}")


def reseal(folder, file):
    """On the JSON itself, which may no longer be a manifest."""
    content = json.loads((folder / MANIFEST).read_text())
    if file != MANIFEST and (path := folder / file).exists():
        content["files"][file] = {"sha256": sha256(path), "bytes": path.stat().st_size}
    elif file != MANIFEST:
        del content["files"][file]
    (folder / MANIFEST).write_text(json.dumps(content))


def passes(folder, targets, *, replay):
    """Any error but ours is a traceback to the user, and fails the test."""
    try:
        if not replay:
            return not failed(file_checks(Bundle.open(folder)))
        return all(verify(folder, [target]).verdict != "failed" for target in targets)
    except VoxkilnError:
        return False


@pytest.mark.parametrize(
    "kind",
    [pytest.param(kind, marks=pytest.mark.real if kind in IN_CI else pytest.mark.acceptance) for kind in BUNDLES],
)
def test_every_mutant_that_could_change_the_speech_fails(kind, request, fake_axengine, tmp_path):
    sound = Bundle.open(BUNDLES[kind](request.getfixturevalue))
    folder, targets = shutil.copytree(sound.folder, tmp_path / "mutant"), [*["axera"] * sound.compiled, "cpu"]
    assert passes(folder, targets, replay=True)
    caught, harmless, escaped = 0, 0, []
    for file, name, damage in mutants(sound):
        damage(folder / file)
        reseal(folder, file)
        listed = bool(HARMLESS.match(name))
        if not passes(folder, targets[::-1] if file.endswith(".onnx") else targets, replay=not listed):
            caught += 1
        elif listed:
            harmless += 1
        else:
            escaped.append(name)
        for restored in (file, MANIFEST):
            shutil.copyfile(sound.folder / restored, folder / restored)
    print(f"{kind}: {caught} caught, {harmless} harmless, {len(escaped)} escaped {escaped}")
    assert not escaped, "\n".join(escaped)
    assert caught > 50 and passes(folder, targets, replay=True)
