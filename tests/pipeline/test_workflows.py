"""Steps of the workflow in docs/ci.md and of the jobs for other systems, run here by bash."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml

from tests.support import ROOT

# A fake of GitHub's command. A folder under releases/ is a release, and its files are the assets.
FAKE_GH = """#!/bin/bash
test ! -e offline || exit 1
case $2 in
    list) ls -r releases ;;
    view) ls "releases/$3" ;;
    create) mkdir "releases/$3" ;;
    upload) cp "$4" "releases/$3" ;;
    download) cp "releases/$3/bundle.tar" . ;;
esac
"""


def steps_of(workflow):
    return {
        step.get("name") or step["uses"]: step
        for job in yaml.safe_load(workflow)["jobs"].values()
        for step in job["steps"]
    }


def run_step(step, folder, **variables):
    path = os.pathsep.join([str(folder), str(Path(sys.executable).parent), os.environ["PATH"]])
    return subprocess.run(
        ["bash", "-ec", step["run"]], cwd=folder, env=os.environ | variables | {"PATH": path}
    ).returncode


@pytest.fixture
def documented(tmp_path):
    (tmp_path / "gh").write_text(FAKE_GH)
    (tmp_path / "gh").chmod(0o755)
    (tmp_path / "releases").mkdir()
    return steps_of(re.search(r"```yaml\n(.*?)```", (ROOT / "docs" / "ci.md").read_text(), re.DOTALL)[1])


def test_it_fetches_large_files_and_a_torch_that_voxkiln_accepts(documented):
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    (torch,) = {needed for extra in extras.values() for needed in extra if re.match(r"torch\b", needed)}
    assert f'pip install "{torch}" --index-url' in documented["Install"]["run"]
    assert documented["actions/checkout@v5"]["with"]["lfs"] is True


def test_a_release_without_a_bundle_is_passed_over(documented, tmp_path):
    download = documented["Download the last release"]
    assert run_step(download, tmp_path) == 0 and not (tmp_path / "bundle.tar").exists()
    for tag in ("v1", "v2", "v3"):
        (tmp_path / "releases" / tag).mkdir()
        (tmp_path / "releases" / tag / ("notes.txt" if tag == "v3" else "bundle.tar")).write_text(tag)
    assert run_step(download, tmp_path) == 0 and (tmp_path / "bundle.tar").read_text() == "v2"
    # One release was made by hand before its tag's job ran, and the other was not.
    for tag in ("v3", "v4"):
        assert run_step(documented["Release"], tmp_path, GITHUB_REF_NAME=tag) == 0
        assert (tmp_path / "releases" / tag / "bundle.tar").is_file()
    # An outage must not pass for a first release, which is compared with nothing.
    (tmp_path / "offline").touch()
    assert run_step(download, tmp_path) != 0


@pytest.mark.real
def test_the_job_for_windows_and_macos_passes_on_linux(tmp_path):
    steps = steps_of((ROOT / ".github" / "workflows" / "systems.yml").read_text("utf-8"))
    (tmp_path / "tests").symlink_to(ROOT / "tests")
    checks = [step for name, step in steps.items() if "run" in step and name != "Install"]
    assert [run_step(step, tmp_path) for step in checks] == [0, 0, 0]
