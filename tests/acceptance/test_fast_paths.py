"""The fast paths on real weights, with sentences that played no part in calibration or tuning."""

import numpy as np
import pytest

from bench import texts
from tests.support import build
from tests.support.kokoro import REPO
from voxkiln.runtime import hub, load, verify
from voxkiln.runtime.audio.measures import snr_db
from voxkiln.runtime.engines.kokoro.package import graph_inputs
from voxkiln.runtime.engines.kokoro.pieces import symbol_ids
from voxkiln.runtime.storage import read_json
from voxkiln.runtime.targets.cpu import Cpu
from voxkiln.runtime.text.kokoro import front_end

pytestmark = pytest.mark.acceptance
KOKORO = ("format=onnx", "npm_voices=true", "languages=en-us")


def test_kokoro_is_lossless_at_5_and_30_seconds(kokoro_build):
    source = Cpu().open(hub.download(REPO, ["onnx/model.onnx"], cure="").folder / "onnx" / "model.onnx")
    with load(kokoro_build(*KOKORO)) as speaker:
        package = speaker.engine.package
        for text in (texts.FIVE_SECONDS, texts.THIRTY_SECONDS):
            inputs = graph_inputs(symbol_ids(front_end("en-us")(text), package.vocabulary), package.styles("af_heart"))
            score = snr_db(*(graph.run(inputs)["waveform"] for graph in (source, speaker.engine)))
            print(f"{len(text)} characters: {score:.1f} dB")
            assert score >= 60


@pytest.mark.parametrize(
    ("recipe", "keys", "precisions"),
    [("kokoro", KOKORO, ("fp32", "fp16", "int8", "auto")), ("vits", (), ("fp32", "fp16", "auto"))],
)
def test_each_precision_verifies_and_loses_no_words(voxkiln, shared_data, tmp_path, recipe, keys, precisions):
    bundles = [build(recipe, tmp_path / "plain", *keys, "fast=false", "until=export")]
    bundles += [build(recipe, tmp_path / name, *keys, f"precision={name}", "until=export") for name in precisions]
    for bundle in bundles:
        result = verify(bundle)
        worst = np.max([check.value for check in result.checks if "log-mel" in check.name], initial=0)
        print(f"{bundle.parent.name}: {(bundle / 'model.onnx').stat().st_size / 1e6:.1f} MB, {worst:.2f} dB")
        assert result.verdict == "verified on cpu"
    sentences = f"sentences={shared_data / 'sentences' / 'en.txt'}"
    outcome = voxkiln("eval", *bundles, sentences, "count=20", "whisper=base", f"out={tmp_path / 'eval'}")
    print(outcome.out)
    gates = [check for check in read_json(tmp_path / "eval" / "report.json")["checks"] if "loses no" in check["name"]]
    assert [gate["status"] for gate in gates] == ["passed"] * len(precisions)
