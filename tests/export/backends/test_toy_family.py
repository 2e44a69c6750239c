"""A family that no back end has heard of gets checked graphs from each, from the command line."""

import importlib
from dataclasses import replace

import numpy as np
import onnx
import pytest

from tests.support import damaged_copy, unavailable
from tests.support.supertonic import FAKE_PULSAR2
from voxkiln.convert.graphs import load
from voxkiln.convert.rewrites.mask_padding import MaskPadding
from voxkiln.runtime import load as open_speaker
from voxkiln.runtime import verify
from voxkiln.runtime.audio.measures import snr_db
from voxkiln.runtime.bundle.calibration import read_calibration, write_calibration
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.storage import read_json
from voxkiln.runtime.verification.checks import failed
from voxkiln.runtime.verification.verdict import NOT_RUN

TILES = ("format=pulsar2", "tile_frames=48", "calibration_utterances=8")


@pytest.fixture
def toy(build_with_toys, tmp_path):
    def built(*keys):
        outcome = build_with_toys("toy", *keys)
        assert outcome.code == 0, outcome.err
        return Bundle.open(tmp_path / "out")

    return built


def toy_module(package):
    return importlib.import_module(f"voxkiln.{package}.toy")


@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8", "auto"])
def test_onnx(toy, precision):
    bundle = toy(f"precision={precision}")
    assert (bundle.manifest.precision, verify(bundle.folder).verdict) == (precision, "verified on cpu")


@pytest.mark.parametrize("keys", [("format=webgpu",), TILES])
def test_its_tiles_say_what_its_whole_graph_says(toy, keys):
    def spoken(bundle):
        with open_speaker(bundle.folder) as speaker:
            return [piece.samples for piece in speaker.stream("la " * 60)]

    (whole,), tiles = spoken(toy()), spoken(toy(*keys))
    assert len(tiles) > 1 and snr_db(whole, np.concatenate(tiles)) > 80


def test_webgpu_graphs_pass_on_a_cpu_which_proves_nothing(toy):
    sizes = []
    for precision in ("fp32", "fp16"):
        bundle = toy("format=webgpu", f"precision={precision}")
        assert verify(bundle.folder, ["cpu"]).verdict == NOT_RUN
        assert "ConvTranspose" not in [node.op_type for node in load(bundle.file("vocoder.onnx")).graph]
        sizes.append([bundle.manifest.files[name].bytes for name in ("front.onnx", "vocoder.onnx")])
    assert all(half < 0.6 * full for full, half in zip(*sizes, strict=True))


@pytest.mark.real
@pytest.mark.parametrize(("precision", "target"), [("fp32", "webgpu"), ("fp16", "webgpu"), ("fp32", "chromium")])
def test_webgpu(toy, precision, target):
    bundle = toy("format=webgpu", f"precision={precision}")
    verification = verify(bundle.folder, [target])
    if not verification.ran_on(target):
        unavailable(verification.why_not(target))
    assert verification.verdict == f"verified on {target}"
    assert verify(bundle.folder, [f"{target},vocoder=cpu"]).verdict == NOT_RUN


def test_pulsar2(toy, tmp_path, monkeypatch):
    static = toy(*TILES).folder
    made = {check["name"]: check["status"] for check in read_json(tmp_path / "out" / "report.json")["checks"]}
    assert made["operators of vocoder"] == made["static vocoder"] == "passed"
    verification = verify(static, ["cpu", "u16"])
    assert (verification.verdict, verification.ran_on("u16")) == (NOT_RUN, True)
    assert min(check.value for check in verification.checks if "log-mel" in check.name) > 0.01, "nothing was rounded"

    # The compiler and its simulator are a fake.
    monkeypatch.setenv("VOXKILN_PULSAR2", FAKE_PULSAR2)
    assert verify(toy(*TILES, f"pulsar2={FAKE_PULSAR2}").folder, ["pulsar2"]).verdict == "verified on pulsar2"


def test_u16_hears_calibration_that_is_too_quiet(toy, tmp_path):
    static = toy(*TILES)
    assert not failed(verify(static.folder, ["u16"]).checks)

    def quieten(copy):
        samples = read_calibration(Bundle.open(copy), "vocoder", ["frames", "mask"])
        (copy / "calibration").rename(tmp_path / "before")
        write_calibration(copy, "vocoder", [each | {"frames": each["frames"] * np.float32(0.1)} for each in samples])

    assert verify(damaged_copy(static.folder, tmp_path, quieten), ["u16"]).verdict == "failed"


def test_damaged_calibration_is_named(toy, tmp_path):
    static = toy(*TILES).folder
    copy = damaged_copy(static, tmp_path, lambda copy: (copy / "calibration/vocoder/mask.tar").write_bytes(b"no tar"))
    assert "mask.tar" in failed(verify(copy, ["u16"]).checks)[0].reason


def test_a_tile_that_lacks_a_mask_is_caught(build_with_toys, monkeypatch):
    monkeypatch.setattr(MaskPadding, "wants", lambda self, node: node.op_type == "Conv")
    outcome = build_with_toys("toy", *TILES)
    assert outcome.code == 1 and "mask_padding changed the output of vocoder" in outcome.err


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"frames_input": None}, "vocoder graph cannot be cut to one length"),
        ({"receptive_field": 20}, "Use 60 or more"),
    ],
)
def test_a_graph_that_does_not_suit_the_tiles_is_refused_before_any_work(build_with_toys, monkeypatch, change, words):
    engine = toy_module("runtime.engines")
    monkeypatch.setattr(engine, "VOCODER", replace(engine.VOCODER, **change))
    outcome = build_with_toys("toy", *TILES)
    outcome.refused(words)
    assert "recording inputs" not in outcome.err


def test_a_conv_transpose_that_stays_is_refused_for_webgpu(build_with_toys, monkeypatch):
    sound = (recipe := toy_module("pipeline.recipes")).float_graph

    def dilated(spec):
        model = onnx.load_from_string(sound(spec))
        for node in (node for node in model.graph.node if node.op_type == "ConvTranspose"):
            node.attribute.append(onnx.helper.make_attribute("dilations", [2]))
            next(each for each in node.attribute if each.name == "pads").ints[:] = [96, 95]
        return model.SerializeToString()

    monkeypatch.setattr(recipe, "float_graph", dilated)
    build_with_toys("toy", "format=webgpu").refused("cannot be made safe for WebGPU")
