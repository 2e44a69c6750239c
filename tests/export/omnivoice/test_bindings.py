"""WebGPU's limit for one binding. The stand-in is small, so these tests lower the limit."""

import onnx_ir as ir

from tests.support import build, damaged_copy
from tests.support import omnivoice as support
from voxkiln.runtime import verify
from voxkiln.runtime.backends import webgpu
from voxkiln.runtime.bundle.onnx_file import read_onnx

BACKBONE, TABLE = "omnivoice-main-kv-fp16-b1.onnx", "llm.embed_tokens.weight"


def failures(bundle):
    return {check.name: check.reason for check in verify(bundle, ["cpu"]).checks if check.status == "failed"}


def test_a_weight_over_the_limit_fails_verification_by_name(monkeypatch):
    bundle = support.bundle("bridge")
    monkeypatch.setattr(webgpu, "BINDING_BYTES", 1_000_000)
    ((name, reason),) = failures(bundle).items()
    assert name == "bindings" and "bytes, and by default WebGPU binds at most 1,000,000" in reason


def test_a_large_table_is_stored_in_parts_that_give_the_same_logits_and_are_each_checked(tmp_path, monkeypatch):
    source = support.checkpoint()
    # The cache has no key for the limit, and holds the bundle with the whole table.
    monkeypatch.setenv("VOXKILN_CACHE", str(tmp_path / "cache"))
    with monkeypatch.context() as patch:
        patch.setattr(webgpu, "BINDING_BYTES", 60_000)
        bundle = build("omnivoice", tmp_path / "out", f"source={source}", "format=bridge", "until=export")
    parts = [weight for weight in read_onnx(bundle / BACKBONE).graph.initializer if weight.name.startswith(TABLE)]
    assert [list(part.dims) for part in parts] == [[1100, 24], [1100, 24], [1100, 16]] and not failures(bundle)

    def lose_a_row(graph):
        part = graph.initializers[parts[1].name]
        (values := part.const_value.numpy().copy())[1050] = 0
        part.const_value = ir.tensor(values, name=part.name)

    damaged = damaged_copy(bundle, tmp_path, lambda copy: support.edit_graph(copy / BACKBONE, lose_a_row))
    assert "1050" in failures(damaged)["table of text"]
