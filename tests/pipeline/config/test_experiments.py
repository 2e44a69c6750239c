"""A voice as one YAML file, and builds handed to Hydra's launchers."""

import json
import os

import pytest
import yaml

from tests.support.vits import QUICK
from voxkiln.pipeline.building import plan_build

SHORT = "# My voice\nlanguage: no\nmodel: x-low\nrequire: [cpu, cuda]\ntrainer:\n  max_time: 00:02:00:00\n  seed: 3\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_users_file_means_what_the_same_words_would(tmp_path, encoding):
    (tmp_path / "my voice.yaml").write_text(SHORT, encoding, newline="\r\n")
    words = {"language": "no", "model": "x-low", "require": "[cpu,cuda]", "trainer.max_time": "00:02:00:00"}
    common = {"data": str(tmp_path), "trainer.seed": "7"}
    one, other = (plan_build("voice", given | common) for given in ({"experiment": tmp_path / "my voice.yaml"}, words))
    assert [stage.options for stage in one.stages] == [stage.options for stage in other.stages]


def test_a_tilde_is_null_and_an_item_keeps_its_comma(voxkiln, tmp_path):
    (tmp_path / "a.yaml").write_text('language: en\nbase: ~\nmetadata:\n  speakers: ["Smith, A", O\'Brien]\n')
    for given in ({"experiment": str(tmp_path / "a.yaml")}, {"metadata.speakers": '["Smith, A", O\'Brien]'}):
        stages = plan_build("voice", {"data": str(tmp_path), "language": "en", **given}).stages
        options = {stage.name: stage.options for stage in stages}
        assert options["prepare"].metadata.speakers == ("Smith, A", "O'Brien") and "fetch" not in options
    (tmp_path / "a.yaml").write_text("out: ~\n")
    voxkiln("build", "vits", f"experiment={tmp_path / 'a.yaml'}", f"source={tmp_path}").refused("out is required")


@pytest.fixture
def config_dir(tmp_path):
    files = {
        "model/wee.yaml": "defaults: [tiny, _self_]\nheads: 4\nresblock_dilations: [[1, 2], [3, 4]]\n",
        "trainer/brief.yaml": "defaults:\n  - debug\nmax_steps: 1\nmax_time: 00:10:00\n",
        "experiment/nordic.yaml": "language: no\nfast: false\ntrainer:\n  # seed: 1\neval: {whisper: ~, count: 1}\n",
    }
    for name, content in files.items():
        (tmp_path / "conf" / name).parent.mkdir(parents=True)
        (tmp_path / "conf" / name).write_text(content)
    return tmp_path / "conf"


@pytest.mark.parametrize("choice", ["override /model: wee", "/model: wee", "model: wee", "/model/wee"])
def test_every_way_of_choosing_from_a_group(voxkiln, config_dir, tmp_path, choice):
    (tmp_path / "mine.yml").write_text(f"defaults:\n  - {choice}\n  - nordic\nmodel:\n  text_layers: 1\nout: ${{x}}\n")
    words = ("build", "voice", "--cfg", "job", "--config-dir", config_dir, f"experiment={tmp_path / 'mine.yml'}")
    config = yaml.safe_load(voxkiln(*words, "trainer=brief").out)
    assert (config["model"]["heads"], config["model"]["text_layers"], config["model"]["hidden_channels"]) == (4, 1, 32)
    assert (config["language"], config["out"], config["trainer"]["max_time"]) == ("no", "${x}", "00:10:00")
    assert yaml.safe_load(voxkiln(*words, "model=high").out)["model"]["decoder_channels"] == 512


def test_a_run_with_the_users_groups_saves_a_config_that_gives_the_same_run(voxkiln, config_dir, tiny_corpus, tmp_path):
    (tmp_path / "mine.yaml").write_text(
        "defaults:\n  - nordic\n  - override /model: wee\n  - override /trainer: brief\n"
    )
    given = {"experiment": tmp_path / "mine.yaml", "data": tiny_corpus, "out": tmp_path, "until": "train"}
    outcome = voxkiln("build", "voice", "--config-dir", config_dir, *(f"{key}={value}" for key, value in given.items()))
    assert outcome.code == 0 and steps_in(tmp_path) == 1, outcome.err
    again = plan_build("voice", {"experiment": tmp_path / ".hydra" / "config.yaml"})
    assert again.keys == plan_build("voice", given, config_dir).keys and again.keys["model.heads"] == 4


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("language: en\n\tbase: auto\n", ["line 2"]),
        ("language: en\nlanguage: de\n", ["line 2", "twice"]),
        ("langauge: en\n", ["langauge", "language"]),
        ("language=en\n", ["key: value"]),
        ("a: &a\n  b: *a\n", ["nested too deeply"]),
        ("defaults: [voice]\n", ["its own file"]),
        ("defaults: [absent]\n", ["absent", "demo"]),
        ("defaults:\n  - model: huge\n", ["huge", "x-low"]),
        ("hydra:\n  searchpath: [pkg://this]\n", ["hydra"]),
    ],
)
def test_a_bad_file_is_refused_with_its_place(voxkiln, tmp_path, content, expected):
    (tmp_path / "voice.yaml").write_text(content)
    voxkiln("build", "voice", f"experiment={tmp_path / 'voice.yaml'}").refused(*expected)


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["hydra/launcher=slurm"], ["submitit_slurm"]),
        (["hydra.launcher.n_jobs=2"], ["hydra/launcher="]),
        (["hydra/launcher=joblib", "hydra.launcher.njobs=2"], ["n_jobs"]),
        (["hydra/launcher=joblib", "hydra.launcher.n_jobs=two"], ["two"]),
        (["hydra/launcher=submitit_slurm", "hydra.launcher.tasks_per_node=2"], ["trainer.devices"]),
        (["hydra/launcher=submitit_slurm"], ["srun"]),
    ],
)
def test_a_bad_launch_is_refused(voxkiln, tiny_corpus, tmp_path, monkeypatch, words, expected):
    monkeypatch.setenv("PATH", "")
    voxkiln("build", "voice", f"out={tmp_path}", f"data={tiny_corpus}", *QUICK, *words).refused(*expected)


def steps_in(out):
    return json.loads((out / "checkpoints" / "last.json").read_text())["record"]["steps"]


@pytest.mark.acceptance
def test_joblib_runs_a_sweep(voxkiln, tiny_corpus, tmp_path):
    words = (f"out={tmp_path / 'it is'}", f"data={tiny_corpus}", "until=train", "trainer.max_steps=1,2", *QUICK)
    assert voxkiln("build", "voice", "-m", *words, "hydra/launcher=joblib", "hydra.launcher.n_jobs=2").code == 0
    assert [steps_in(tmp_path / "it is" / name) for name in "12"] == [1, 2]


# A FAKE Slurm: sbatch starts the script here, srun runs its command, and sacct says whether that has ended.
FAKE_SLURM = {
    "sbatch": 'cp "$1" "$FAKE_LOG"; (SLURM_JOB_ID=41 SLURM_NTASKS=1 bash "$FAKE_LOG"; touch "$FAKE_LOG.ended") '
    '>"$FAKE_LOG.out" 2>&1 & echo "Submitted batch job 41"',
    "srun": 'while [ "${1#--}" != "$1" ]; do case $1 in --output|--error) shift;; esac; shift; done; exec "$@"',
    "sacct": 'state=RUNNING; [ -e "$FAKE_LOG.ended" ] && state=COMPLETED; echo "JobID|State"; echo "41|$state"',
}


@pytest.mark.real
def test_submitit_hands_a_build_to_a_fake_slurm(voxkiln, tiny_corpus, tmp_path, monkeypatch):
    for name, script in FAKE_SLURM.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("FAKE_LOG", str(tmp_path / "submitted.sh"))
    words = (f"out={tmp_path / 'out'}", f"data={tiny_corpus}", "until=train", "trainer.max_steps=1", *QUICK)
    slurm = ("hydra/launcher=submitit_slurm", "hydra.launcher.partition=gpu", "hydra.launcher.gpus_per_node=4")
    assert voxkiln("build", "voice", *words, *slurm).code == 0
    assert steps_in(tmp_path / "out") == 1
    assert {"#SBATCH --partition=gpu", "#SBATCH --gpus-per-node=4"} <= set(
        (tmp_path / "submitted.sh").read_text().splitlines()
    )
