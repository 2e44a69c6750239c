"""The fast paths on real weights, with sentences that played no part in calibration or tuning."""

import numpy as np
import pytest

from bench import texts
from tests.support import build
from tests.support.kokoro import REPO
from voxkiln.eval.options import EvalOptions
from voxkiln.eval.scorers.suite import Scorers
from voxkiln.eval.text.accuracy import pooled_rate, word_errors
from voxkiln.runtime import Speech, hub, load, verify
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


def test_what_starting_with_the_first_clause_costs(kokoro_build, shared_data):
    """Each of LJ Speech's transcripts that a stream cuts, in a woman's voice and a man's by turns."""
    rows = (shared_data / "ljspeech-mini" / "metadata.csv").read_text("utf-8").splitlines()
    lines, takes, scorers, figures = [], {"whole": [], "streamed": []}, Scorers(EvalOptions()), {}
    with load(kokoro_build(*KOKORO)) as speaker:
        for line in (row.split("|")[-1] for row in rows):
            voice = ("af_heart", "am_michael")[len(lines) % 2]
            if len(pieces := list(speaker.stream(line, voice=voice))) > len(list(speaker.read(line))):
                lines.append(line)
                takes["whole"].append(speaker.speak(line, voice=voice))
                takes["streamed"].append(Speech.joined(pieces))
    for name, clips in takes.items():
        heard = scorers.heard_each(scorers.recogniser_for("en-us"), clips, "en-us")
        errors = pooled_rate(word_errors(*pair, "en-us") for pair in zip(lines, heard, strict=True))
        figures[name] = errors, np.mean([*map(scorers.distill_mos.score, clips)]), sum(clip.seconds for clip in clips)
    print(f"{len(lines)} texts: WER, Distill-MOS and seconds {figures}")
    assert figures["streamed"][0] <= figures["whole"][0] + 0.01 and figures["streamed"][1] >= figures["whole"][1] - 0.1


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
        assert result.verdict == "verified on cpu" and (result.ran_on("native") or bundle is bundles[0])
    sentences = f"sentences={shared_data / 'sentences' / 'en.txt'}"
    outcome = voxkiln("eval", *bundles, sentences, "count=20", "whisper=base", f"out={tmp_path / 'eval'}")
    print(outcome.out)
    gates = [check for check in read_json(tmp_path / "eval" / "report.json")["checks"] if "loses no" in check["name"]]
    assert [gate["status"] for gate in gates] == ["passed"] * len(precisions)
