"""The rewritten graph and its tiles, on random voices just wide enough for every rewrite."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import onnx_ir as ir
import pytest
import torch

from tests.support import damaged_copy
from voxkiln.convert.graphs import serialise
from voxkiln.export.vits.fast import made_fast, mark_decoder, receptive_field
from voxkiln.export.vits.graph import to_onnx
from voxkiln.export.vits.probes import speak_in_torch
from voxkiln.runtime import verify
from voxkiln.runtime.audio.measures import largest_error
from voxkiln.runtime.bundle.probes import Probe
from voxkiln.runtime.chain import TILE_MARKS, cut_at_marks, tile_marks
from voxkiln.runtime.engines.vits.engine import graph_inputs
from voxkiln.runtime.engines.vits.noise import draw_noise, with_noise_inputs
from voxkiln.runtime.targets.cpu import Cpu
from voxkiln.runtime.tiling import MOST_FRAMES, spans
from voxkiln.runtime.verification.checks import failed
from voxkiln.train.importing.from_onnx import read_onnx_voice
from voxkiln.train.vits.architecture import Architecture
from voxkiln.train.vits.decoder import Decoder
from voxkiln.train.vits.generator import Generator

SMALL = {"latent_channels": 8, "filter_channels": 8, "text_layers": 1, "posterior_layers": 1, "speaker_channels": 8}
ODD = {"upsample_strides": (5, 3), "upsample_kernels": (11, 7), "paired_resblocks": True}
SIZE = Architecture(
    **SMALL,
    **ODD,
    speakers=3,
    hidden_channels=64,
    decoder_channels=128,
    resblock_kernels=(5,),
    resblock_dilations=((1, 3),),
)


@pytest.fixture(scope="module")
def voice():
    torch.manual_seed(0)
    generator = Generator(SIZE).eval()
    for parameter in generator.parameters():
        if not parameter.any():
            torch.nn.init.normal_(parameter, std=0.05)
    model = ir.from_proto(to_onnx(generator, {}))
    mark_decoder(model, SIZE)
    probes = [Probe("", graph_inputs(range(n), (0, 1, 0), 1), {"output": np.zeros(n)}) for n in (40, 3)]
    model, matches = made_fast(model, probes)
    assert matches.keys() == {"narrow_conv_2d", "winograd_conv"}
    return generator, serialise(model)


@pytest.mark.parametrize("threads", ["1", "3"])
def test_tiles_of_a_many_voiced_model_with_odd_strides_equal_torch(voice, threads, monkeypatch):
    monkeypatch.setenv("VOXKILN_THREADS", threads)
    generator, model = voice
    seeded = with_noise_inputs(onnx.load_from_string(model), Path())
    chain = cut_at_marks(seeded, tile_marks(seeded, Path()), Cpu())
    inputs = graph_inputs(range(60), (0.7, 4, 0.1), 2) | draw_noise(np.random.default_rng(0), 60)
    pieces = list(chain.stream(inputs))
    assert len(pieces) > 2 and chain.graphs[-1].workers == int(threads)
    assert largest_error(speak_in_torch(generator, inputs).audio.numpy().ravel(), np.concatenate(pieces)) < 1e-5


def test_the_graph_still_takes_a_batch(voice):
    generator, model = voice
    inputs = {"input": np.arange(18).reshape(2, 9), "input_lengths": np.array([9, 5]), "sid": np.array([0, 2])}
    inputs["scales"] = np.array([0, 1, 0], np.float32)
    actual = Cpu().open(model).run(inputs)["output"][:, 0]
    assert largest_error(speak_in_torch(generator, inputs).audio.numpy(), actual) < 1e-5


def test_it_can_be_trained_again(voice, tmp_path):
    generator, model = voice
    (tmp_path / "model.onnx").write_bytes(model)
    back = read_onnx_voice(tmp_path / "model.onnx", SimpleNamespace(symbols={"a": 1}, speakers={}, sample_rate=22050))
    assert (back.size.upsample_strides, back.size.resblock_dilations) == ((5, 3), ((1, 3),))
    weights = back.speaking_generator().state_dict()
    for name, weight in generator.state_dict().items():
        assert not name.startswith(("dec.", "flow.")) or torch.equal(weights[name], weight)


HIGH = {"upsample_strides": (8, 8, 2, 2), "upsample_kernels": (16, 16, 4, 4), "paired_resblocks": True}
HIGH |= {"resblock_kernels": (3, 7, 11), "resblock_dilations": ((1, 3, 5),) * 3}


@pytest.mark.parametrize("sizes", [{}, ODD, HIGH, {"upsample_strides": (8, 11, 4), "upsample_kernels": (16, 23, 8)}])
def test_the_reach_is_what_the_gradient_shows(sizes):
    size = Architecture(**SMALL, **sizes, decoder_channels=16)
    latents = torch.randn(1, 8, 81, dtype=torch.float64, requires_grad=True)
    Decoder(size).double()(latents, None).reshape(81, -1)[40].sum().backward()
    affected = latents.grad.abs().sum(dim=(0, 1)).nonzero().ravel() - 40
    assert affected.abs().max() == receptive_field(size, range(stages := len(size.upsample_strides)))
    assert 0 <= receptive_field(size, range(1)) + receptive_field(size, range(1, stages)) - affected.abs().max() <= 2


@pytest.mark.parametrize("workers", [1, 2, 8])
def test_spans_cover_every_frame_once_and_stay_bounded(workers):
    for frames in (1, 32, 48, 49, 97, 5000):
        found = list(spans(frames, workers))
        assert [frame for span in found for frame in range(*span)] == list(range(frames))
        assert max(end - start for start, end in found) <= 1.5 * MOST_FRAMES


def test_too_short_a_reach_fails_verify(tiny_voice, tmp_path):
    def damage(copy):
        model = onnx.load(copy / "model.onnx")
        marks = next(entry for entry in model.metadata_props if entry.key == TILE_MARKS)
        marks.value = '{"latents": 0, "upsampled": 0}'
        onnx.save(model, copy / "model.onnx")

    assert [check.name for check in failed(verify(damaged_copy(tiny_voice, tmp_path, damage)).checks)] == ["streaming"]
