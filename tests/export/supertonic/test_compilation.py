"""The compile stage, against a fake compiler. No real Pulsar2 runs here."""

import json
import shutil

import pytest

from tests.support.supertonic import FAKE_PULSAR2, SMALL, fake_axmodels


@pytest.fixture
def build(voxkiln, supertonic_source, supertonic_static, tmp_path):
    return lambda *words: voxkiln(
        "build", "supertonic", f"source={supertonic_source}", f"out={tmp_path}/out", *SMALL, *words
    )


@pytest.mark.real
def test_a_failed_compile_gives_its_cause_and_log_then_resumes_and_verifies(build, tmp_path, monkeypatch):
    monkeypatch.setenv("FAKE_PULSAR2_FAILS", "st_est_T80_L64.onnx")
    failed, log = build(f"pulsar2={FAKE_PULSAR2}"), tmp_path / "out/pulsar2/st_est_T80_L64.log"
    assert failed.code == 1 and "TileFailException: AxQuantizedConv does not fit." in failed.err
    assert str(log) in failed.err and "see the manual" in log.read_text()

    monkeypatch.delenv("FAKE_PULSAR2_FAILS")
    passed = build(f"pulsar2={FAKE_PULSAR2}", "require=[pulsar2]", "eval.target=cpu")
    assert passed.code == 0 and "(stand-in: random weights): verified on pulsar2" in passed.out
    assert passed.err.count("compiled before") == 3
    manifest = (tmp_path / "out/bundle/manifest.json").read_text()
    assert "st_est_T40_L40.axmodel" in json.loads(manifest)["files"] and "fake_pulsar2" not in manifest


def test_without_a_compiler_the_commands_are_printed_and_nothing_is_called_verified(build, monkeypatch):
    monkeypatch.setenv("VOXKILN_PULSAR2", "no-such-compiler")
    # Scoring on u16 would calibrate every bucket.
    outcome = build("pulsar2=", "require=[pulsar2]", "eval.target=cpu")
    assert outcome.code == 3 and "not run on its target" in outcome.out
    assert "pulsar2 build --input st_voc_L40.onnx --config pulsar2/st_voc_L40.json --output_dir" in outcome.err


def test_a_compiler_that_is_not_there_is_refused(build):
    build("pulsar2=no-such-compiler").refused("no-such-compiler", "docker run")


def test_only_a_whole_and_matching_set_is_adopted(build, supertonic_static, tmp_path):
    folder = fake_axmodels(supertonic_static, tmp_path / "compiled")
    model = folder / "st_voc_L64.axmodel"
    shutil.copyfile(folder / "st_voc_L40.axmodel", model)
    build(f"compiled={folder}").refused("not compiled from st_voc_L64.onnx", "[1, 144, 40]")
    model.write_text("<html>Not found</html>")
    build(f"compiled={folder}").refused("not a compiled model")
    model.unlink()
    build(f"compiled={folder}").refused("has no st_voc_L64.axmodel")


@pytest.mark.acceptance
def test_u16_rounds_both_graphs_and_proves_nothing(supertonic_source, voxkiln, tmp_path):
    # With the default calibration: a few utterances leave ranges that clip.
    words = (f"source={supertonic_source}", "buckets=40", "pulsar2=", "until=export", f"out={tmp_path}")
    assert voxkiln("build", "supertonic", *words).code == 0
    outcome = voxkiln("verify", tmp_path, "--target", "u16", "--json")
    result = json.loads(outcome.out)
    assert (outcome.code, result["verdict"]) == (0, "not run on its target")
    cosines = [check["value"] for check in result["checks"] if "cosine" in check["name"]]
    distances = [check["value"] for check in result["checks"] if "vocoder log-mel" in check["name"]]
    assert (len(cosines), len(distances)) == (4, 2)
    assert max(cosines) < 1 - 1e-6 and min(distances) > 1e-3
