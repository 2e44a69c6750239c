"""The WebGPU plugin, on the machine's adapter or on lavapipe."""

import numpy as np
import pytest

from tests.support import build
from tests.support import omnivoice as support
from tests.support.convert import graph
from voxkiln.convert.graphs import serialise
from voxkiln.export.omnivoice import export
from voxkiln.export.omnivoice.transformer import Transformer
from voxkiln.quantize.fp16 import to_fp16
from voxkiln.runtime import verify
from voxkiln.runtime.audio.samples import fault_in
from voxkiln.runtime.engines.omnivoice.replay import backbone_checks
from voxkiln.runtime.errors import CheckFailed


@pytest.fixture(scope="module")
def speaker():
    with support.speaker_on("webgpu", support.bundle()) as speaker:
        yield speaker


def test_without_an_adapter_the_target_is_unavailable(voxkiln, monkeypatch):
    monkeypatch.setattr("voxkiln.runtime.targets.webgpu._devices", list)
    outcome = voxkiln("verify", support.bundle(), "--target", "webgpu")
    assert outcome.code == 3
    assert "mesa-lavapipe" in outcome.err


@pytest.mark.real
@pytest.mark.parametrize("format", ["lean", "bridge"])
def test_every_graph_passes_in_fp16(speaker, format):
    verification = verify(support.bundle(format), ["webgpu"])
    assert verification.verdict == "verified on webgpu"
    reasons = " ".join(check.reason for check in verification.checks)
    assert "with shader-f16" in reasons


@pytest.mark.real
def test_a_whole_utterance_brings_back_only_tokens_and_scores(speaker, monkeypatch):
    kind, fetched = type(speaker.engine.backbone._graph), set()
    run = kind.run_resident

    def watched(*arguments):
        outputs = run(*arguments)
        fetched.update(name for name, value in outputs.items() if isinstance(value, np.ndarray))
        return outputs

    monkeypatch.setattr(kind, "run_resident", watched)
    speech = speaker.speak("The kiln is warm.", duration=1.6, seed=0)
    assert (fault_in(speech.samples), speech.seconds) == (None, 1.8)
    assert fetched == {"tokens", "scores"}


@pytest.mark.real
def test_a_backbone_moved_to_the_cpu_is_not_verified(speaker):
    assert verify(support.bundle(), ["webgpu,backbone=cpu"]).verdict == "not run on its target"


@pytest.mark.real
@pytest.mark.parametrize("kind", ["float", "float16"])
def test_compute_that_falls_back_to_the_cpu_fails(speaker, kind):
    model = graph(f"g ({kind}[3,3] x) => ({kind}[] y) {{ twice = Add(x, x)\n y = Det(twice) }}", 17)
    with pytest.raises(CheckFailed, match="fell back from WebGPU to the CPU"):
        speaker.engine.placement.graph_target("backbone").open(serialise(model))


@pytest.mark.real
def test_an_invalid_dispatch_is_an_error(speaker):
    """WebGPU forbids a shader to read and write one buffer. By default the plugin would let it."""
    square = speaker.engine.placement.open(
        "backbone", serialise(graph("g (float[4,4] x) => (float[4,4] y) { y = MatMul(x, x) }", 17))
    )
    resident = square.run_resident({"x": np.ones((4, 4), np.float32)}, ())["y"]
    binding = square.session.io_binding()
    binding.bind_ortvalue_input("x", resident)
    binding.bind_ortvalue_output("y", resident)
    with pytest.raises(RuntimeError, match="WebGPU validation failed"):
        square.session.run_with_iobinding(binding)


def add_outlier(tensors):
    """One channel of 8,000 in every row, with norm gains that have adapted to it, as in trained Qwen models."""
    tensors["llm.embed_tokens.weight"][:, 0] = 8000
    tensors["audio_embeddings.weight"][:, 0] = 1000
    for name, gain in tensors.items():
        if name.endswith(("layernorm.weight", "llm.norm.weight")):
            gain[0], gain[1:] = 0.1, gain[1:] * 1000


def spelled_out_norm(self, name, value, scale=1.0):
    write = self._writer
    mean = write.op("ReduceMean", write.op("Pow", value, write.constant(2)), axes=[-1])
    normed = write.op("Div", value, write.op("Sqrt", write.op("Add", mean, write.constant(1e-6))))
    return write.op("Mul", normed, write.constant(write.weights[f"{name}.weight"] * scale))


@pytest.mark.real
@pytest.mark.parametrize("protected", [True, False])
def test_an_outlier_of_8000_survives_only_with_protection(speaker, tmp_path, monkeypatch, protected):
    monkeypatch.setenv("VOXKILN_CACHE", str(tmp_path / "cache"))
    if not protected:
        monkeypatch.setattr(Transformer, "norm", spelled_out_norm)
        monkeypatch.setattr(export, "to_fp16", lambda model: to_fp16(model, sensitive=()))
    folder = build("omnivoice", tmp_path, f"source={support.edited_checkpoint(tmp_path, add_outlier)}", "until=export")
    with support.speaker_on("webgpu", folder) as other:
        probe = support.probe(other, "backbone", "plain")
        checks = list(backbone_checks(other.engine.backbone, probe, "fp16", "webgpu"))[:3]
    print(f"protected={protected}: logit errors {[check.value for check in checks]}")
    assert {check.status for check in checks} == {"passed" if protected else "failed"}
