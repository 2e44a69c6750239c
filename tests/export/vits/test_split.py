"""A voice in two graphs, for WebGPU and for the AX650."""

import json

import onnx_ir as ir
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.export.vits.test_fast import SIZE
from tests.support import build, damaged_copy, unavailable
from tests.support.supertonic import FAKE_PULSAR2, change_graph, scale_weight
from tests.support.vits import QUICK, TEXTS, UNSCORED, write_corpus
from voxkiln.convert.graphs import load, serialise
from voxkiln.export.vits.graph import to_onnx
from voxkiln.export.vits.probes import speak_in_torch
from voxkiln.export.vits.split import split
from voxkiln.runtime import load as load_bundle
from voxkiln.runtime import verify
from voxkiln.runtime.audio.measures import log_mel_distance_db, snr_db
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.engines.vits.engine import graph_inputs
from voxkiln.runtime.targets.cpu import Cpu
from voxkiln.runtime.tiling import full_spans
from voxkiln.runtime.verification.checks import failed
from voxkiln.runtime.verification.verdict import NOT_RUN
from voxkiln.train.vits.generator import Generator

STATIC = ("format=pulsar2", "tile_frames=48", "calibration_utterances=4", "fast=false")


@pytest.fixture(scope="module")
def static(tiny_voice, module_path):
    """Compiled by a fake."""
    words = (f"source={tiny_voice}", *STATIC, f"pulsar2={FAKE_PULSAR2}", "until=export")
    return build("vits", module_path("static"), *words)


@given(st.integers(1, 700), st.integers(0, 20), st.integers(1, 100))
def test_tiles_cover_a_sentence_once_and_fit_their_graph(frames, margin, room):
    longest = 2 * margin + room
    tiles = list(full_spans(frames, longest, margin))
    assert [frame for start, end in tiles for frame in range(start, end)] == list(range(frames))
    assert all(min(end + margin, frames) - max(start - margin, 0) <= longest for start, end in tiles)
    assert (len(tiles) == 1) == (frames <= longest)


def test_the_two_graphs_of_a_many_voiced_model_equal_torch():
    torch.manual_seed(0)
    generator = Generator(SIZE).eval()
    front, decoder = (Cpu().open(serialise(part)) for part in split(ir.from_proto(to_onnx(generator, {})), SIZE))
    inputs = graph_inputs(range(12), (0, 1, 0), 2)
    actual = decoder.run(front.run(inputs))["output"].reshape(-1)
    assert snr_db(speak_in_torch(generator, inputs).audio.numpy().reshape(-1), actual) > 80


@pytest.mark.real
def test_static_tiles_say_what_the_one_graph_says(tiny_voice, static):
    with load_bundle(tiny_voice) as whole, load_bundle(static) as tiled:
        for text, speed in (("A", 4), ("Hi, you.", 1), ("We ran off to sea in a big red ship, and so on.", 0.5)):
            expected, actual = (
                each.speak(text, speed=speed, seed=1, loudness="model").samples for each in (whole, tiled)
            )
            assert snr_db(expected, actual) > 80
    convolutions = [node for node in load(static / "decoder.onnx").graph if "Conv" in node.op_type]
    assert {(node.op_type, node.inputs[1].shape[2]) for node in convolutions} == {("Conv", 1)}


@pytest.mark.real
def test_u16_speaks_and_proves_nothing(static, voxkiln, tmp_path):
    assert voxkiln("say", static, "Hi, you.", "-o", tmp_path / "a.wav", "--target", "u16").code == 0
    outcome = voxkiln("verify", static, "--target", "u16", "--json")
    assert (outcome.code, json.loads(outcome.out)["verdict"]) == (0, NOT_RUN)
    assert json.loads((static / "manifest.json").read_text())["format_version"] == 2


@pytest.mark.real
def test_a_bundle_for_the_card_is_scored_on_its_integer_arithmetic(static, voxkiln, tmp_path):
    outcome = voxkiln("eval", static, *UNSCORED, f"out={tmp_path}", "--json")
    assert [result["target"] for result in json.loads(outcome.out)["results"]] == ["u16"]


@pytest.mark.parametrize("target", ["cpu", "u16"])
@pytest.mark.real
def test_a_louder_decoder_fails(static, tmp_path, target):
    louder = damaged_copy(static, tmp_path, lambda copy: change_graph(copy / "decoder.onnx", scale_weight(lambda _: 2)))
    assert verify(louder, [target]).verdict == "failed"


@pytest.mark.real
def test_the_card_runs_the_compiled_decoder(static, fake_axengine):
    assert verify(static, ["axera"]).verdict == "verified on axera"


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("kokoro format=pulsar2", "norms span the whole utterance"),
        ("omnivoice format=pulsar2", "attends over the whole prompt"),
        ("vits format=webgpu precision=int8", "Use fp32 or fp16"),
        ("vits format=pulsar2 precision=fp16", "Use u16"),
        ("vits format=webgpu require=[u16]", "does not run on u16"),
        ("vits format=webgpu eval.target=webgpu,front=cpu", "decoder"),
        ("vits compiled=.", "needs format=pulsar2"),
    ],
)
def test_what_cannot_work_is_refused_before_any_stage(voxkiln, tmp_path, words, reason):
    outcome = voxkiln("build", *words.split(), f"out={tmp_path}")
    outcome.refused(reason)
    assert "fetch:" not in outcome.err


@pytest.mark.real
def test_a_lowered_bundle_is_no_source(static, voxkiln, tmp_path):
    voxkiln("build", "vits", f"source={static}", f"out={tmp_path}").refused("format=onnx")


@pytest.mark.real
def test_static_tiles_are_reproduced(tiny_voice, static, voxkiln):
    assert voxkiln("reproduce", static, f"source={tiny_voice}").code == 0


@pytest.mark.real
@pytest.mark.parametrize("precision", [pytest.param("fp32", marks=pytest.mark.acceptance), "fp16"])
def test_a_published_voice_on_webgpu(voxkiln, tmp_path, precision):
    words = ("format=webgpu", "page=false", f"precision={precision}", "require=[webgpu]", *UNSCORED)
    outcome = voxkiln("build", "vits", "source=en_US-ljspeech-medium", f"out={tmp_path}", *words)
    if outcome.code == 3:
        unavailable(outcome.err.splitlines()[-1])
    assert outcome.code == 0, outcome.err
    assert "verified on webgpu" in outcome.out
    size = sum(path.stat().st_size for path in (tmp_path / "bundle").glob("*.onnx"))
    assert (size < 33e6) == (precision == "fp16")


@pytest.mark.real
def test_tiles_that_overlap_too_little_fail(static, tmp_path):
    bundle = Bundle.open(damaged_copy(static, tmp_path, lambda _: None))
    bundle.amend(details=bundle.manifest.details | {"receptive_field": 1})
    assert "streaming" in [check.name for check in failed(verify(bundle.folder, ["u16"]).checks)]


@pytest.mark.real
def test_calibration_covers_the_most_noise_that_can_be_asked_for(static):
    with load_bundle(static) as exact, load_bundle(static, "u16") as rounded:
        speech = (each.speak("Hi, you.", seed=0, noise_scale=2, loudness="model").samples for each in (exact, rounded))
        assert log_mel_distance_db(*speech, exact.sample_rate) < 0.5


@pytest.mark.acceptance
def test_a_new_voice_with_more_speakers_than_were_calibrated_on(tmp_path):
    corpus = write_corpus(tmp_path / "corpus", [f"{name}|{text}" for name, text in zip("abcd" * 2, TEXTS, strict=True)])
    words = (f"data={corpus}", "trainer.max_steps=3", *QUICK, "format=pulsar2", "calibration_utterances=2")
    bundle = build("voice", tmp_path / "out", *words, "eval.target=u16", "require=[u16]")
    with load_bundle(bundle) as exact, load_bundle(bundle, "u16") as rounded:
        assert len(exact.voices) == 4
        for voice in exact.voices:
            speech = (each.speak("Go on!", voice=voice, seed=0, loudness="model").samples for each in (exact, rounded))
            assert log_mel_distance_db(*speech, exact.sample_rate) <= 0.5, voice
