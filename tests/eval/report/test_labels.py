"""What the report calls the voice, its distance from its baseline, and its players."""

import json
import re

import pytest

from tests.support.page import chromium
from voxkiln.eval.evaluation import Baseline
from voxkiln.eval.report.writing import write_report
from voxkiln.runtime.bundle.history import Release
from voxkiln.runtime.bundle.manifest import Bundle, Manifest
from voxkiln.runtime.verification.checks import read_checks


def report_of(stage, name="Ann", baseline="base voice", dropped=(0, 0, 0, 0, 3, 4)):
    """The report of a build, whose eval stage always calls its subject `bundle`."""
    sets = stage.speech_set("bundle", dropped), stage.speech_set(baseline, [0] * 6)
    stage.run(*sets, baseline=Baseline(baseline))
    kind = {"family": "vits", "format": "onnx", "precision": "fp32", "sample_rate": 22050, "weights": "stand-in"}
    bundle = Bundle(stage.folder, Manifest(**kind, source={}, licences=[], release=Release()))
    scores = stage.folder / "scores"
    return write_report(stage.folder, scores=scores, checks=read_checks(scores), bundle=bundle, name=name)["report"]


@pytest.mark.parametrize(("name", "shown"), [("Ann", "Ann"), ("base voice", "this voice"), ("bundle", "this voice")])
def test_the_voice_is_called_by_its_name_and_programs_still_find_it(stage, name, shown):
    page = report_of(stage, name).read_text("utf-8")
    assert f"Against base voice in en, {shown} is" in page and f"{shown} loses no words" in page
    card = (stage.folder / "model-card.md").read_text("utf-8")
    assert f"| en | {shown} |" in card
    assert name == "bundle" or not re.search(r"\bbundle\b", page + card)
    assert json.loads((stage.folder / "report.json").read_text("utf-8"))["results"][0]["name"] == "bundle"


@pytest.mark.parametrize(
    ("baseline", "is_a_fault"), [("base voice", False), ("starting voice", False), ("float", True)]
)
def test_moving_away_from_the_base_is_no_fault(stage, baseline, is_a_fault):
    page = report_of(stage, baseline=baseline, dropped=[0] * 6).read_text("utf-8")
    assert "Log-mel distance<small>lower is closer" in page
    assert ("Worst sentences" in page) == is_a_fault


@pytest.mark.real
def test_each_player_says_who_says_what(stage):
    with chromium() as browser:
        page = browser.new_page()
        page.goto(report_of(stage).as_uri())
        page.get_by_text("More samples").click()
        nodes = page.context.new_cdp_session(page).send("Accessibility.getFullAXTree")["nodes"]
        names = [node["name"]["value"] for node in nodes if node.get("role", {}).get("value") == "Audio"]
        assert len(names) == page.locator("audio").count() > 6
        assert all(re.fullmatch(r"(Ann|base voice): .o red fox ran far off to its own den", name) for name in names)
