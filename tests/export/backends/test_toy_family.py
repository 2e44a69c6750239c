"""A family that no back end has heard of gets checked graphs from each."""

import importlib
from dataclasses import replace

import numpy as np
import onnx
import pytest

from tests.support import ROOT, damaged_copy, unavailable
from tests.support.supertonic import FAKE_PULSAR2, change_graph
from voxkiln.convert.graphs import load
from voxkiln.convert.rewrites.mask_padding import MaskPadding
from voxkiln.export.backends.options import CompileOptions, Pulsar2Options, WebGpuOptions
from voxkiln.export.backends.pulsar2.compilation import compile_graphs
from voxkiln.export.backends.pulsar2.static import Pulsar2
from voxkiln.export.backends.webgpu import WebGpu
from voxkiln.export.lowering import gather, lower
from voxkiln.runtime import engines, verify
from voxkiln.runtime.bundle.calibration import read_calibration, write_calibration
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.errors import CheckFailed, InputError
from voxkiln.runtime.options import Options
from voxkiln.runtime.verification.checks import failed, read_checks
from voxkiln.runtime.verification.verdict import NOT_RUN

TILES = Pulsar2(Pulsar2Options(tile_frames=48, calibration_utterances=8))


@pytest.fixture
def toy(monkeypatch, tmp_path):
    monkeypatch.setattr(engines, "__path__", [*engines.__path__, str(ROOT / "tests" / "toy_family")])
    return importlib.import_module("voxkiln.runtime.engines.toy").export(tmp_path / "float")


def on_webgpu(toy, out, precision):
    return lower(WebGpu(WebGpuOptions(precision=precision, budget=0.5)), toy, out)


def test_onnx(toy):
    assert verify(toy.folder).verdict == "verified on cpu"


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_webgpu_graphs_pass_on_a_cpu_which_proves_nothing(toy, tmp_path, precision):
    bundle = on_webgpu(toy, tmp_path / "out", precision)
    assert verify(bundle.folder, ["cpu"]).verdict == NOT_RUN
    assert "ConvTranspose" not in [node.op_type for node in load(bundle.file("vocoder.onnx")).graph]
    for name in ("reader.onnx", "vocoder.onnx"):
        ratio = bundle.manifest.files[name].bytes / toy.manifest.files[name].bytes
        assert (ratio < 0.6) == (precision == "fp16")


@pytest.mark.real
@pytest.mark.parametrize(("precision", "target"), [("fp32", "webgpu"), ("fp16", "webgpu"), ("fp32", "chromium")])
def test_webgpu(toy, tmp_path, precision, target):
    bundle = on_webgpu(toy, tmp_path / "out", precision)
    verification = verify(bundle.folder, [target])
    if not verification.ran_on(target):
        unavailable(verification.why_not(target))
    assert verification.verdict == f"verified on {target}"
    assert verify(bundle.folder, [f"{target},vocoder=cpu"]).verdict == NOT_RUN


def test_pulsar2(toy, tmp_path, monkeypatch):
    static = lower(TILES, toy, tmp_path / "static").folder
    made = {check.name: check.status for check in read_checks(static)}
    assert made["operators of vocoder"] == made["static vocoder"] == "passed"
    verification = verify(static, ["cpu", "u16"])
    assert (verification.verdict, verification.ran_on("u16")) == (NOT_RUN, True)
    assert min(check.value for check in verification.checks if "log-mel" in check.name) > 0.01, "nothing was rounded"

    # The compiler and its simulator are a fake.
    (compiled := tmp_path / "compiled").mkdir()
    compile_graphs(CompileOptions(pulsar2=FAKE_PULSAR2, work=str(tmp_path / "work")), compiled, static)
    gather(Options(), tmp_path / "bundle", static, compiled)
    monkeypatch.setenv("VOXKILN_PULSAR2", FAKE_PULSAR2)
    assert verify(tmp_path / "bundle", ["pulsar2"]).verdict == "verified on pulsar2"


def test_u16_hears_calibration_that_is_too_quiet(toy, tmp_path):
    static = lower(TILES, toy, tmp_path / "static")
    (static.folder / "checks.json").unlink()
    assert not failed(verify(static.folder, ["u16"]).checks)

    def quieten(copy):
        samples = read_calibration(Bundle.open(copy), "vocoder", ["frames", "mask"])
        (copy / "calibration").rename(tmp_path / "before")
        write_calibration(copy, "vocoder", [each | {"frames": each["frames"] * np.float32(0.1)} for each in samples])

    assert verify(damaged_copy(static.folder, tmp_path, quieten), ["u16"]).verdict == "failed"


def test_damaged_calibration_is_named(toy, tmp_path):
    static = lower(TILES, toy, tmp_path / "static").folder
    (static / "checks.json").unlink()
    copy = damaged_copy(static, tmp_path, lambda copy: (copy / "calibration/vocoder/mask.tar").write_bytes(b"no tar"))
    assert "mask.tar" in failed(verify(copy, ["u16"]).checks)[0].reason


def test_a_tile_that_lacks_a_mask_is_caught(toy, tmp_path, monkeypatch):
    monkeypatch.setattr(MaskPadding, "wants", lambda self, node: node.op_type == "Conv")
    with pytest.raises(CheckFailed, match="mask_padding changed the output of vocoder"):
        lower(TILES, toy, tmp_path / "static")


def test_a_graph_that_cannot_be_tiled_is_refused_before_any_work(toy, tmp_path, monkeypatch):
    kind = engines.engine_class(toy)
    monkeypatch.setattr(kind, "specs", (kind.specs[0], replace(kind.specs[1], frames_input=None)))
    with pytest.raises(InputError, match="vocoder graph cannot be cut to one length"):
        lower(TILES, toy, tmp_path / "static")
    assert not (tmp_path / "static").exists()


def test_a_tile_that_would_be_mostly_overlap_is_refused(toy):
    with pytest.raises(InputError, match="Use 60 or more"):
        TILES.accept(replace(engines.engine_class(toy).specs[1], receptive_field=20))


def test_a_conv_transpose_that_stays_is_refused_for_webgpu(toy, tmp_path):
    def dilate(model):
        node = next(node for node in model.graph.node if node.op_type == "ConvTranspose")
        node.attribute.append(onnx.helper.make_attribute("dilations", [2]))

    copy = damaged_copy(toy.folder, tmp_path, lambda copy: change_graph(copy / "vocoder.onnx", dilate))
    with pytest.raises(InputError, match="cannot be made safe for WebGPU"):
        on_webgpu(Bundle.open(copy), tmp_path / "out", "fp32")
