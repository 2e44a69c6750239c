"""onnxruntime-web in headless Chromium. Without a GPU its adapter is SwiftShader, which has no shader-f16."""

import sys
import urllib.error
import urllib.request

import numpy as np
import pytest

from tests.support import omnivoice as support
from tests.support.convert import graph
from voxkiln.convert.graphs import serialise
from voxkiln.runtime import InputError, TargetUnavailable, load
from voxkiln.runtime.audio.measures import snr_db
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.bundle.probes import read_probes
from voxkiln.runtime.engines.omnivoice import replay, verifier
from voxkiln.runtime.engines.omnivoice.backbones import BridgeBackbone
from voxkiln.runtime.engines.omnivoice.engine import OmniVoiceEngine
from voxkiln.runtime.errors import CheckFailed
from voxkiln.runtime.targets.chromium import Chromium

DETERMINANT = serialise(graph("g (float[2,2] x) => (float[] y) { twice = Add(x, x)\n y = Det(twice) }", 17))


@pytest.fixture
def fake_library(tmp_path, monkeypatch):
    (tmp_path / "dist").mkdir()
    (tmp_path / "dist" / "ort.webgpu.min.mjs").touch()
    monkeypatch.setenv("VOXKILN_ONNXRUNTIME_WEB", str(tmp_path))


@pytest.mark.parametrize(
    ("variable", "value", "error", "words"),
    [
        ("VOXKILN_CHROMIUM", "no-such-browser", TargetUnavailable, "Install it"),
        ("VOXKILN_ONNXRUNTIME_WEB", "no-such-folder", TargetUnavailable, "npm install onnxruntime-web"),
        ("VOXKILN_CHROMIUM_BACKEND", "metal", InputError, "VOXKILN_CHROMIUM_BACKEND=metal"),
        # Python stands in for a browser that cannot start: it knows none of the flags.
        ("VOXKILN_CHROMIUM", sys.executable, TargetUnavailable, "stopped with exit code 2"),
    ],
)
def test_what_is_missing_is_named(fake_library, monkeypatch, variable, value, error, words):
    monkeypatch.setenv("VOXKILN_CHROMIUM", sys.executable)
    monkeypatch.setenv(variable, value)
    with pytest.raises(error, match=words):
        Chromium()


@pytest.fixture(scope="module", params=["native", "jsep"])
def speaker(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VOXKILN_CHROMIUM_BACKEND", request.param)
        with support.speaker_on("chromium", support.bundle("lean", "fp32")) as speaker:
            assert f"({request.param} backend)" in speaker.engine.placement.describe()
            yield speaker


@pytest.fixture
def target(speaker):
    return speaker.engine.placement.graph_target("backbone")


@pytest.mark.real
def test_the_decoder_and_the_encoder_pass_on_webgpu(speaker):
    codec = speaker.engine.codec
    checks = [
        replay.decoder_check(codec, support.probe(speaker, "decoder", "plain"), "chromium"),
        replay.encoder_check(codec, support.probe(speaker, "encoder", "short"), "chromium"),
    ]
    assert [check.status for check in checks] == ["passed", "passed"], checks
    assert codec.notice is None


@pytest.mark.real
def test_an_fp32_utterance_is_the_cpu_s(speaker):
    request = {"duration": 0.36, "steps": 4, "refresh": 2, "seed": 0}
    expected, actual = (
        who.speak("Yes.", loudness="model", **request).samples for who in (load(speaker.bundle.folder), speaker)
    )
    # One different code would change a frame's sound altogether.
    assert snr_db(expected, actual) > 45


@pytest.mark.real
def test_the_bridge_s_backbone_passes_in_fp32(speaker):
    backbone = BridgeBackbone(Bundle.open(support.bundle("bridge", "fp32")), speaker.engine.placement)
    checks = replay.backbone_checks(backbone, support.probe(speaker, "backbone", "plain"), "fp32", "chromium")
    assert [check.status for check in checks] == ["passed"] * 4


@pytest.mark.real
def test_an_fp16_backbone_is_not_run_without_shader_f16(speaker, target, monkeypatch):
    # The codec's graphs are the same in both precisions, and have their own test.
    monkeypatch.setattr(
        verifier, "read_probes", lambda bundle, group: read_probes(bundle, group) if group == "backbone" else []
    )
    bundle = Bundle.open(support.bundle())
    checks = verifier.OmniVoiceVerifier(bundle).replay(OmniVoiceEngine(bundle, speaker.engine.placement))
    assert {check.status for check in checks} == {"not_run" if "without shader-f16" in target.describe() else "passed"}


@pytest.mark.real
def test_compute_on_the_cpu_fails_unless_wasm_is_asked_for(target):
    with pytest.raises(CheckFailed, match="first Det y_node"):
        target.open(DETERMINANT)
    graph = target.open_on_host(DETERMINANT)
    assert graph.run({"x": np.eye(2, dtype=np.float32)})["y"] == pytest.approx(4)
    with pytest.raises(InputError, match="could not run"):
        graph.run({"x": np.eye(3, dtype=np.float32)})


@pytest.mark.real
def test_fp16_tensors_cross_to_the_page_and_back_and_may_stay_there(target):
    """On WASM, which needs no shader-f16."""
    doubling = target.open_on_host(serialise(graph("g (float16[N] x) => (float16[N] y) { y = Add(x, x) }", 17)))
    x = np.array([0.1, -3, 8000], np.float16)
    stayed = doubling.run_resident({"x": x}, ())["y"]
    assert not isinstance(stayed, np.ndarray)
    np.testing.assert_array_equal(doubling.run_resident({"x": stayed}, ("y",))["y"], 4 * x, strict=True)


@pytest.mark.real
def test_the_page_s_server_is_on_loopback_and_serves_only_what_it_was_given(target):
    server = target._page._server
    assert server.server_address[0] == "127.0.0.1"
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    assert direct.open(f"http://127.0.0.1:{server.server_port}{server.prefix}index.html").status == 200
    for path in ("/index.html", f"{server.prefix}ort/../package.json"):
        with pytest.raises(urllib.error.HTTPError, match="404"):
            direct.open(f"http://127.0.0.1:{server.server_port}{path}")
