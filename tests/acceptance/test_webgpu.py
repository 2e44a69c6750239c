"""fp16 in onnxruntime-web, and the sizes of activations in the real architectures. About 30 minutes of one core."""

import os
from functools import cache
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from tests.support import build
from tests.support import omnivoice as support
from tests.support.webgpu import BACKENDS, largest_activation
from voxkiln.export.omnivoice.stand_in import write_stand_in
from voxkiln.runtime import load, verify, windows
from voxkiln.runtime.audio.measures import level_gap_db, log_mel_distance_db
from voxkiln.runtime.backends.webgpu import BINDING_BYTES
from voxkiln.runtime.engines.omnivoice import cloning, layout, length, replay
from voxkiln.runtime.engines.supertonic.layout import DYNAMIC_LIMIT, ESTIMATOR, VOCODER
from voxkiln.runtime.engines.supertonic.sampling import step_inputs

pytestmark = pytest.mark.acceptance
HALF = ("format=webgpu", "precision=fp16")
BUILDS = {
    "vits": ("vits", "source=en_US-john-medium", *HALF),
    "kokoro": ("kokoro", "npm_voices=true", "languages=en-us", *HALF),
    # Supertonic has no fp16 bundle.
    "supertonic": ("supertonic", "source=stand-in", "format=webgpu"),
    "wide_supertonic": ("supertonic", "source=stand-in", "format=webgpu", "stand_in.width=512"),
    "lean": ("omnivoice", "source=stand-in"),
    "bridge": ("omnivoice", "source=stand-in", "format=bridge"),
    "full_bridge": ("omnivoice", "format=bridge"),
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """VOXKILN_TEST_WEBGPU names a folder that keeps these builds between runs."""
    folder = Path(os.environ.get("VOXKILN_TEST_WEBGPU") or tmp_path_factory.mktemp("builds"))

    @cache
    def bundle(name):
        recipe, *keys = BUILDS[name]
        if (folder / name / "bundle").is_dir():
            return folder / name / "bundle"
        if name == "full_bridge":
            write_stand_in(checkpoint := tmp_path_factory.mktemp("checkpoint"), full_size=True)
            keys.append(f"source={checkpoint}")
        return build(recipe, folder / name, *keys, "until=export")

    return bundle


def zeros(**shapes):
    return {name: np.zeros(shape, np.float32) for name, shape in shapes.items()}


@pytest.fixture
def fits(tmp_path):
    def check(path, inputs_of, longest):
        name, size = largest_activation(path, inputs_of, longest, tmp_path)
        print(f"{path.name} at {longest}: {name} has {size / 2**20:.1f} MiB")
        assert size <= BINDING_BYTES

    return check


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", ["vits", "kokoro", "supertonic", "lean", "bridge"])
def test_it_is_verified_in_onnxruntime_web(built, monkeypatch, name, backend):
    monkeypatch.setenv("VOXKILN_NODE_BACKEND", backend)
    result = verify(built(name), ["node"])
    print(name, backend, {check.name: check.value for check in result.checks if check.target})
    assert result.verdict == "verified on node", [check for check in result.checks if check.status != "passed"]
    assert any("with shader-f16" in check.reason for check in result.checks)


@pytest.mark.parametrize(("target", "backend"), [("webgpu", "native"), ("node", "native"), ("node", "jsep")])
def test_the_logits_of_28_layers_pass(built, monkeypatch, target, backend):
    """The largest single error is printed beside the measure that is gated."""
    monkeypatch.setenv("VOXKILN_NODE_BACKEND", backend)
    with (
        support.speaker_on(target, built("full_bridge")) as speaker,
        mock.patch.object(replay, "logit_error", wraps=replay.logit_error) as measure,
    ):
        probe = support.probe(speaker, "backbone", "plain")
        checks = list(replay.backbone_checks(speaker.engine.backbone, probe, "fp16", target))
    largest = np.abs(np.subtract(*measure.call_args_list[0].args)).max()
    print(target, backend, {check.name: check.value for check in checks}, f"largest in the exact pass: {largest:.3f}")
    assert {check.status for check in checks} == {"passed"}


def test_the_activations_of_vits_fit(built, fits):
    fits(built("vits") / "decoder.onnx", lambda n: zeros(latents=(1, 192, n)), windows.WINDOW_FRAMES)


def test_the_activations_of_kokoro_fit(built, fits):
    def inputs(n):
        signals = {"pitch": (1, 1, 2 * n), "energy": (1, 1, 2 * n), "excitation": (1, 22, 120 * n + 1)}
        return zeros(timbre=(1, 128), text=(1, 512, n), **signals)

    fits(built("kokoro") / "decoder.onnx", inputs, windows.WINDOW_FRAMES)


def test_the_activations_of_supertonic_fit(built, fits):
    def inputs(n):
        masks = dict.fromkeys(("latent_mask", "text_mask"), np.ones((1, 1, n), np.float32))
        return zeros(noisy_latent=(1, 144, n), text_emb=(1, 256, n), style_ttl=(1, 50, 256)) | masks | step_inputs(0, 8)

    fits(built("wide_supertonic") / ESTIMATOR, inputs, max(DYNAMIC_LIMIT))
    fits(built("wide_supertonic") / VOCODER, lambda n: zeros(latent=(1, 144, n)), DYNAMIC_LIMIT.frames)


def test_the_activations_of_omnivoice_fit(built, fits):
    def whole_pass(n):
        rows, past = np.arange(n)[None], np.zeros((1, 8, n, 128), np.float16)
        return {
            "input_ids": np.zeros((1, 8, n), np.int64),
            "audio_mask": rows > 2,
            "attention_mask": np.ones((1, 1, n, n), bool),
            "position_ids": rows,
            "target_positions": rows,
            **{f"past_{slot}": past for slot in layout.cache_slots(28)},
        }

    folder, files = built("full_bridge"), layout.file_names("bridge", "fp16")
    fits(folder / files.backbone, whole_pass, layout.LONGEST_PASS)
    fits(folder / files.decoder, lambda n: {"audio_codes": np.zeros((1, 8, n), np.int64)}, length.LONGEST_WHOLE)
    reference = cloning.LONGEST_SECONDS * layout.FRAME_RATE
    fits(folder / files.encoder, lambda n: zeros(input_values=(1, 1, n * layout.HOP_LENGTH)), reference)


@pytest.mark.xfail(strict=True, raises=AssertionError, reason="the log-mel distance is 0.9 dB, and the aim is 0.5")
def test_kokoro_in_windows_sounds_like_the_whole_sentence(built, monkeypatch):
    """The tolerances are those of an fp16 bundle."""
    text = (
        "The kiln stayed warm all night, and by morning the glaze on every bowl had turned a deep green that nobody "
        "had expected, so the potter called her neighbours, who came over the hill with bread and cheese, and they sat "
        "in the yard until evening, passing the bowls from hand to hand and arguing about the ash and the clay, the "
        "weather and the wood, and whether it could ever be done again."
    )
    with load(built("kokoro"), "cpu") as speaker:
        assert len(list(speaker.read(text))) == 1
        cut = speaker.speak(text, speed=0.38, loudness="model").samples
        assert len(cut) > 600 * windows.WINDOW_FRAMES
        monkeypatch.setattr(windows, "WINDOW_FRAMES", 10**6)
        whole = speaker.speak(text, speed=0.38, loudness="model").samples
    distance, level = log_mel_distance_db(whole, cut, 24000), level_gap_db(whole, cut)
    print(f"{len(cut) / 24000:.0f} s: log-mel {distance:.2f} dB, level {level:.2f} dB")
    assert 0 < distance <= 0.5 and level <= 0.5
