"""Broken voices fail and healthy ones pass, with real voices and whisper-base."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import onnx
import pytest
import yaml

from tests.support import ROOT, build
from tests.support.vits import noisy_voice
from voxkiln.eval.evaluation import Baseline, evaluate
from voxkiln.eval.options import EvalOptions
from voxkiln.eval.scorers.suite import Scorers
from voxkiln.eval.synthesis import synthesise
from voxkiln.pipeline.stages.eval import sentence_set
from voxkiln.runtime.verification.checks import failed, read_checks

pytestmark = pytest.mark.acceptance
BASE = ("eval.whisper=base", "eval.dnsmos=false")


@pytest.fixture(scope="module")
def healthy(tmp_path_factory):
    return build(
        "vits", tmp_path_factory.mktemp("healthy"), "source=en_US-ljspeech-medium", "fast=false", "until=export"
    )


def bare_copy(bundle, folder, **changes):
    folder.mkdir(exist_ok=True)
    shutil.copyfile(bundle / "model.onnx", folder / "model.onnx")
    (folder / "model.onnx.json").write_text(json.dumps(json.loads((bundle / "model.onnx.json").read_text()) | changes))
    return folder / "model.onnx"


def failures(outcome):
    names = [check["name"] for check in json.loads(outcome.out)["checks"] if check["status"] == "failed"]
    print(
        outcome.code,
        names,
        [(r["wer"], r["cer"], r["intelligible_reason"]) for r in json.loads(outcome.out)["results"]],
    )
    return " ".join(names) if outcome.code == 1 else ""


def test_four_steps_from_scratch(voxkiln, shared_data, tmp_path):
    keys = (f"data={shared_data}/ljspeech-mini", "language=en-us", "trainer.max_steps=4", "eval.count=5", "fast=false")
    assert "says the words" in failures(voxkiln("build", "voice", *keys, *BASE, f"out={tmp_path}", "--json"))


def test_a_silent_voice_labelled_german(voxkiln, healthy, tmp_path):
    file = bare_copy(healthy, tmp_path / "voice", language={"code": "de_DE"}, espeak={"voice": "de"}, lang_code="de")
    model = onnx.load(file)
    last = next(tensor for tensor in model.graph.initializer if tensor.name == "dec.conv_post.weight")
    last.raw_data = bytes(len(last.raw_data))
    onnx.save(model, file)
    assert "is audible" in failures(voxkiln("eval", file, *BASE, f"out={tmp_path}/o", "--json"))


def test_a_voice_at_three_times_its_pace(voxkiln, healthy, tmp_path):
    hurried = bare_copy(healthy, tmp_path / "voice", inference={"length_scale": 0.3})
    outcome = voxkiln("eval", hurried, f"baseline={healthy}", "count=12", *BASE, f"out={tmp_path}/o", "--json")
    assert "loses no words" in failures(outcome)


def test_healthy_takes_pass_on_twenty_seeds(healthy, tmp_path):
    def take(seed):
        options = EvalOptions(seed=seed)
        return synthesise(f"seed {seed}", healthy, None, options, sentence_set(options), tmp_path / str(seed))[0]

    scorers, first = Scorers(EvalOptions(whisper="base", utmos=None, dnsmos=False)), take(0)
    for again in map(take, range(1, 21)):
        for count in (5, 12, 20):
            sets = [each.model_copy(update={"utterances": each.utterances[:count]}) for each in (again, first)]
            evaluate(sets, scorers, tmp_path / "scores", [Baseline(first.name)], [again.name])
            checks = read_checks(tmp_path / "scores")
            assert not failed(checks) and sum(check.status == "passed" for check in checks) == 4, (again.name, count)


def test_hindi_that_whisper_base_cannot_write_is_null(voxkiln, tmp_path):
    keys = ("npm_voices=true", "languages=hi", "format=onnx", "fast=false", "eval.count=5")
    outcome = voxkiln("build", "kokoro", *keys, *BASE, f"out={tmp_path}", "--json")
    assert not failures(outcome) and outcome.code == 0 and json.loads(outcome.out)["intelligible"] is None


def test_the_documented_workflow_passes_a_good_version_and_fails_a_bad_one(healthy, tmp_path):
    workflow = yaml.safe_load(re.search(r"```yaml\n(.*?)```", (ROOT / "docs/ci.md").read_text(), re.DOTALL)[1])
    script = "\n".join(
        step["run"] for step in workflow["jobs"]["build"]["steps"] if step.get("name") in ("Build", "Pack")
    )
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}

    def job(bundle, **changes):
        bare_copy(bundle, tmp_path / "voice", **changes)
        code = subprocess.run(["bash", "-ec", script], cwd=tmp_path, env=environment).returncode
        report = json.loads((tmp_path / "result.json").read_text())
        print(code, [(result["name"], result["wer"]) for result in report["results"]])
        return code, len(report["results"])

    assert job(healthy) == (0, 1)
    assert job(healthy, inference={"length_scale": 1.1}) == (0, 2)
    assert job(noisy_voice(healthy, tmp_path, 0.6)) == (1, 2)
