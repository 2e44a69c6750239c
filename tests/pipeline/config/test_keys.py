"""`key=value` words mean what was typed, and bad ones are refused before any work."""

import json
import subprocess
import sys

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from voxkiln.pipeline.building import compose_recipe, plan_build
from voxkiln.pipeline.config.assignments import assignments, sweep
from voxkiln.pipeline.config.compose import choices
from voxkiln.pipeline.output.outcome import Outcome


def options_of(stage, *words):
    recipe = plan_build("voice", assignments(words))
    return next(entry.options for entry in recipe.stages if entry.name == stage)


@pytest.mark.parametrize("name", ["my clips, take (2)", "a=b", "${HOME}", "back\\${x}", "데이터 [1]", "007", "it's"])
def test_a_path_needs_no_quoting(tmp_path, name):
    (tmp_path / name).mkdir()
    options = options_of("train", f"data={tmp_path / name}", "language=en", f"out={tmp_path / name}")
    assert options.checkpoints == tmp_path / name / "checkpoints"
    assert options_of("prepare", f"data={tmp_path / name}", "language=en").data == tmp_path / name


@settings(max_examples=15)
@given(st.text("${}\\:,'a[]?.", min_size=1, max_size=8))
def test_any_text_survives_composition(text):
    assume(text != "???")
    assert compose_recipe("vits", {"source": text})["source"] == text


def test_norwegian_is_not_false(tmp_path):
    assert options_of("prepare", f"data={tmp_path}", "language=no").language == "no"


@pytest.mark.parametrize(("typed", "seconds"), [("00:00:10:00", 600), ("01:00:00", 3600), ("2h", 7200), ("90s", 90)])
def test_time_limits(tmp_path, typed, seconds):
    options = options_of("train", f"data={tmp_path}", "language=en", f"trainer.max_time={typed}")
    assert options.trainer.max_time == seconds


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        ("langauge=en", ["langauge", "language"]),
        ("max_steps=3", ["trainer.max_steps"]),
        ("trainer.max_steps=many", ["trainer.max_steps=many", "integer"]),
        ("trainer.max_time=10:00", ["trainer.max_time=10:00", "HH:MM:SS"]),
        ("eval.count=0", ["eval.count=0"]),
        ("eval=none", ["eval.whisper"]),
        ("model=huge", ["huge", "x-low"]),
        ("model.heads=5", ["heads"]),
        ("language=xx-unheard", ["xx-unheard", "graphemes"]),
        ("language=", ["language is required"]),
        ("phonemizer=guess", ["guess", "espeak"]),
        ("data=no/such/folder", ["data=no/such/folder", "does not exist"]),
        ("until=lunch", ["lunch", "export"]),
        ("require=[abacus]", ["abacus", "cpu"]),
        ("precision=q8", ["precision=q8", "fp32"]),
        ("require=[webgpu]", ["does not run on webgpu", "cuda"]),
        ("eval.target=ggml", ["does not run on ggml"]),
        ("base=voices/typo.onnx", ["voices/typo.onnx", "does not exist"]),
        ("eval.whisper=./no/such/folder", ["eval.whisper=", "does not exist"]),
        ("eval.voice=me.wav", ["eval.voice=", "does not exist"]),
        ("mode=adapt", ["base="]),
        ("held_out=1", ["has no metadata.csv"]),
        ("stages=[]", ["stages"]),
        ("en-us", ["key=value"]),
    ],
)
def test_bad_keys_are_refused_before_any_work(voxkiln, tmp_path, word, expected):
    outcome = voxkiln("build", "voice", f"data={tmp_path}", "language=en", f"out={tmp_path / 'out'}", word)
    outcome.refused(*expected)
    assert outcome.err.startswith("error: ")
    assert not (tmp_path / "out").exists()


def test_an_unknown_recipe_lists_the_known(voxkiln):
    voxkiln("build", "tacotron").refused("tacotron", "voice")


def required_keys(recipe):
    """Only a clone has no defaults to build from."""
    return {"data": __file__, "language": "en-us"} if recipe == "clone" else {}


@pytest.mark.parametrize("recipe", choices("recipe"))
def test_every_recipe_plans_with_its_defaults(recipe):
    stages = plan_build(recipe, required_keys(recipe)).stages
    assert [stage.name for stage in stages[-2:]] == ["eval", "verify"]


def test_data_replaces_the_demo_corpus(tmp_path):
    recipe = plan_build("voice", {"experiment": "demo", "data": str(tmp_path)})
    assert recipe.stages[0].name == "fetch"


def test_a_sweep_splits_on_commas_outside_brackets():
    jobs = sweep({"format": "a,b", "require": "[cpu,cuda]", "precision": "x,y", "out": "p,q"})
    assert list(jobs) == ["a-x", "a-y", "b-x", "b-y"]
    assert jobs["b-x"] == {"format": "b", "require": "[cpu,cuda]", "precision": "x", "out": "p,q"}


def test_a_sweep_builds_each_choice_in_its_own_folder(voxkiln, tiny_corpus, monkeypatch):
    recipes = []
    monkeypatch.setattr("voxkiln.pipeline.commands.build.run_build", lambda plan: recipes.append(plan) or Outcome())
    voxkiln(
        "build", "voice", "-m", "model=tiny,x-low", f"data={tiny_corpus}", "language=en", "until=train", "out=there"
    )
    widths = {str(recipe.out): recipe.stages[-1].options.model.hidden_channels for recipe in recipes}
    assert widths == {"there/tiny": 32, "there/x_low": 96}


def test_a_missing_extra_is_named(voxkiln, monkeypatch):
    monkeypatch.setattr("voxkiln.runtime.extras._installed", lambda library: None if library == "lightning" else "1")
    voxkiln("build", "voice").refused("lightning", "voxkiln[train]")


def test_planning_does_not_import_torch():
    lines = ["import sys, voxkiln.pipeline.commands.build as build"]
    for recipe in choices("recipe"):
        lines += [f"build.plan_build({recipe!r}, {required_keys(recipe)!r})"]
        lines += [f"assert 'torch' not in sys.modules, {recipe!r}"]
    subprocess.run([sys.executable, "-c", "\n".join(lines)], check=True)


def test_values_that_shorten_to_one_name_are_still_two_jobs():
    assert [job["data"] for job in sweep({"data": "../corpus,./corpus"}).values()] == ["../corpus", "./corpus"]


@pytest.mark.parametrize("keys", [{"format": "crispasr"}, {"format": "onnx", "precision": "int8"}])
def test_until_runs_the_stage_that_it_names(keys):
    assert plan_build("kokoro", keys | {"until": "baseline"}).stages[-1].name == "baseline"


def test_a_manifest_records_the_keys(kokoro_stand_in):
    keys = json.loads((kokoro_stand_in() / "manifest.json").read_text())["recipe"]["keys"]
    assert (keys["source"], keys["languages"], keys["format"]) == ("stand-in", ["en-us", "es"], "audiocpp")
    assert not {"out", "until", "eval.whisper"} & keys.keys()
