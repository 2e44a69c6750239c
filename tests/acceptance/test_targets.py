"""Real voices on WebGPU and in the NPU's arithmetic: about 40 minutes on two cores, with a software adapter."""

import json

import numpy as np
import pytest

from tests.support import build
from tests.support.vits import UNSCORED
from voxkiln.runtime import load
from voxkiln.runtime.audio.measures import snr_db
from voxkiln.runtime.bundle.probes import read_probes
from voxkiln.runtime.engines.vits.engine import graph_inputs
from voxkiln.runtime.engines.vits.layout import graph_specs
from voxkiln.runtime.engines.vits.noise import draw_noise, with_noise_inputs
from voxkiln.runtime.targets.cpu import Cpu

pytestmark = pytest.mark.acceptance
VOICES = {"published": ("vits", "source=en_US-john-medium"), "adapted": ("voice", "experiment=demo")}


def scored(out, voice, target, *words):
    """The report of a build that spoke on `target`, and the WER of the same sentences from the voice on a CPU."""
    recipe, *keys = (*VOICES[voice], "eval.whisper=base", "eval.count=20")
    build(recipe, out, *keys)
    on_cpu = json.loads((out / "report.json").read_text())["results"][0]["wer"]
    build(recipe, out, *keys, f"eval.target={target}", f"require=[{target}]", *words)
    report = json.loads((out / "report.json").read_text())
    wer = report["results"][0]["wer"]
    distances = [
        check["value"] for check in report["checks"] if check["target"] == target and "log-mel" in check["name"]
    ]
    print(f"{voice} {words}: WER {wer:.1%} on {target} and {on_cpu:.1%} on cpu; log-mel {max(distances, default=None)}")
    assert report["results"][0]["target"] == target
    assert wer <= on_cpu + 0.01
    assert all(distance <= 0.5 for distance in distances)
    return report


@pytest.fixture(scope="module")
def outs(tmp_path_factory):
    """One folder for each voice, so that the demo is adapted once."""
    return {voice: tmp_path_factory.mktemp(voice) for voice in VOICES}


@pytest.mark.parametrize("voice", VOICES)
@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_webgpu(outs, voice, precision):
    report = scored(outs[voice], voice, "webgpu", "format=webgpu", f"precision={precision}")
    assert report["verdict"] == "verified on webgpu"


@pytest.mark.parametrize("voice", VOICES)
def test_pulsar2(outs, voice):
    out = outs[voice]
    report = scored(out, voice, "u16", "format=pulsar2", "pulsar2=")
    assert report["verdict"] == "not run on its target"
    assert {check["name"]: check["status"] for check in report["checks"]}["operators of decoder"] == "passed"


def test_tiles_equal_the_dynamic_graph_at_every_length(tmp_path):
    recipe, source = VOICES["published"]
    static, dynamic = (
        build(recipe, tmp_path / name, source, f"format={name}", "until=export") for name in ("pulsar2", "webgpu")
    )
    whole = Cpu().open(dynamic / "decoder.onnx")
    with load(static) as speaker:
        chain = speaker.engine.placement.load_chain(speaker.bundle, graph_specs(speaker.bundle), with_noise_inputs)
        front, tiled = chain.graphs
        longest, margin = tiled.stages[0].graph.longest, tiled.stages[0].receptive_field
        ids = next(read_probes(speaker.bundle, "model")).inputs["input"][0].tolist() * 4
        inputs = graph_inputs(ids, (0.667, 1, 0.8), None) | draw_noise(np.random.default_rng(0), len(ids))
        latents = front.run(inputs)["latents"]
        # Those that fill one tile and two, and their neighbours.
        lengths = [1, 7, *(full + step for full in (longest, 2 * (longest - margin)) for step in (-1, 0, 1)), 400]
        assert latents.shape[-1] >= max(lengths)
        scores = {}
        for frames in lengths:
            cut = {"latents": latents[..., :frames]}
            scores[frames] = snr_db(whole.run(cut)["output"].reshape(-1), np.concatenate(list(tiled.stream(cut))))
    print({frames: round(score) for frames, score in scores.items()})
    assert min(scores.values()) >= 80


def test_a_published_voice_in_chromium(tmp_path):
    """Chromium's software adapter takes seven minutes over this."""
    build("vits", tmp_path, "source=en_US-ljspeech-medium", "format=webgpu", "require=[webgpu,chromium]", *UNSCORED)
    assert json.loads((tmp_path / "report.json").read_text())["verdict"] == "verified on webgpu and chromium"
