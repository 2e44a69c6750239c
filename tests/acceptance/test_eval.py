"""Full-size eval runs: about 20 minutes on two cores."""

import json
import random

import pytest

from tests.support import build
from tests.support.vits import noisy_voice
from voxkiln.eval import gates
from voxkiln.eval.comparing import compare
from voxkiln.eval.scores import Result

pytestmark = pytest.mark.acceptance
MILD, BAD = 0.37, 0.5


def results_in(out):
    return [Result(**entry) for entry in json.loads((out / "report.json").read_text())["results"]]


def test_recordings_show_the_recognisers_floor(voxkiln, shared_data, tmp_path):
    corpus = shared_data / "ljspeech-mini"
    rows = [line.split("|") for line in (corpus / "metadata.csv").read_text().splitlines()]
    texts = random.Random(0).sample([row[-1] for row in rows], len(rows))
    (tmp_path / "wavs").symlink_to(corpus / "wavs")
    (tmp_path / "metadata.csv").write_text("".join(f"{row[0]}|{text}\n" for row, text in zip(rows, texts, strict=True)))
    rates = []
    for folder in (corpus, tmp_path):
        assert voxkiln("eval", folder, "language=en-us", f"out={tmp_path / 'out'}").code == 0
        rates.append(results_in(tmp_path / "out")[0].wer)
    print(f"WER {rates[0]:.1%}, shuffled {rates[1]:.1%}")
    assert rates[0] < 0.08 and rates[1] > 0.7


def test_damaged_voices_fail_the_gate_and_other_takes_pass(voxkiln, ljspeech_voice, tmp_path):
    damaged = [noisy_voice(ljspeech_voice, tmp_path / str(amount), amount) for amount in (MILD, BAD)]
    healthy = []
    for seed in range(3):
        outcome = voxkiln(
            "eval", ljspeech_voice, *damaged, f"seed={seed}", "whisper=base", "dnsmos=false", f"out={tmp_path}"
        )
        results = results_in(tmp_path)
        print(f"seed {seed}: WER healthy, mild, bad:", *(f"{result.wer:.1%}" for result in results))
        assert outcome.code == 1
        assert all(f"failed   {bundle} loses no words" in outcome.err for bundle in damaged)
        healthy.append(results[0])
    for seed, utterance in enumerate(healthy):
        for pair in ((utterance, healthy[seed - 1]), (healthy[seed - 1], utterance)):
            compared = {each.comparison.measure: each for each in compare([pair])}
            assert gates.loss_gate(utterance, "", compared, 0.02).status == "passed"


def test_kokoro_keeps_its_accuracy_in_nine_languages(voxkiln, tmp_path):
    forms = {"float": ["format=onnx"], "bf16": ["precision=bf16"], "q8_0": ["precision=q8_0"]}
    bundles = [
        build("kokoro", tmp_path / name, "npm_voices=true", "until=export", *words) for name, words in forms.items()
    ]
    assert voxkiln("eval", *bundles, "language=all", "count=5", "whisper=base", f"out={tmp_path}").code == 0
    results = results_in(tmp_path)
    floats = {result.language: result.cer for result in results[:9]}
    assert len(floats) == 9 and len(results) == 27
    for result in results[9:]:
        assert abs(result.cer - floats[result.language]) <= 0.03, (result.name, result.language)
