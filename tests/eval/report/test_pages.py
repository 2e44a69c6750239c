"""The report and the check page, in Chromium."""

import shutil

import pytest
import soundfile

from tests.support.page import WIDTHS, chromium, fits
from tests.support.vits import noisy_voice, tones, write_corpus
from voxkiln.pipeline.cli import main

pytestmark = pytest.mark.real
HOSTILE = "Stop <img src=x onerror=alert(1)> right there."
PLAY = "async (player) => (await player.play(), player.duration)"


@pytest.fixture(params=[*WIDTHS, 700])
def page(request):
    with chromium("--autoplay-policy=no-user-gesture-required") as browser:
        page, requests, complaints = browser.new_page(viewport={"width": request.param, "height": 800}), [], []
        page.on("request", lambda request: requests.append(request.url[:5]))
        page.on("console", lambda message: complaints.append(message.text))
        yield page
    assert set(requests) <= {"file:", "data:"} and not complaints


def test_a_builds_report_answers_first(ljspeech_voice, page, tmp_path):
    page.goto((ljspeech_voice.parent / "report.html").as_uri())
    assert page.locator("body > *").first.inner_text() == "en_US-ljspeech-medium"
    words, target = page.locator(".answer").all_inner_texts()
    assert words.startswith("It says the words") and target.startswith("It ran on its target")
    assert page.locator("audio").first.bounding_box()["y"] < 600 and page.locator("audio").first.evaluate(PLAY) > 1
    assert "where eSpeak has" in page.locator(".short").inner_text()
    page.evaluate("document.querySelectorAll('details').forEach((each) => (each.open = true))")
    cell = page.locator("td[data-label=WER]").first
    narrow = cell.evaluate("cell => getComputedStyle(cell, '::after').content")
    assert "lower is better" in (narrow if narrow != "none" else page.locator("th:has-text('WER')").first.inner_text())
    fits(page, tmp_path / "report.png")


@pytest.fixture(scope="module")
def comparison(ljspeech_voice, module_path):
    out = module_path("comparison")
    nouns = ("boat", "house", "horse", "garden", "market", "kitchen")
    (out / "set.txt").write_text("\n".join([HOSTILE, *(f"The {noun} is near the shore." for noun in nouns)]))
    keys = (f"sentences={out / 'set.txt'}", "whisper=base", "dnsmos=false", "gate=false", "intelligible=false")
    keys += ("short=false", "distill_mos=false")
    assert main(["eval", str(ljspeech_voice), str(noisy_voice(ljspeech_voice, out, 1.0)), *keys, f"out={out}"]) == 0
    return out / "report.html"


def test_a_comparison_has_its_verdict_in_words(comparison, page, tmp_path):
    page.goto(comparison.as_uri())
    assert "damaged is worse in word error rate" in page.locator(".comparison").inner_text()
    assert "word error rate by" in page.locator(".worse").inner_text()
    assert page.locator(".worse").bounding_box()["y"] < 800
    assert HOSTILE in page.locator(".sentence").all_inner_texts()
    assert page.locator("circle").count() == 2 and page.locator("article del").count() > 0
    assert page.evaluate("document.images.length > 3 && [...document.images].every(i => i.naturalWidth > 50)")
    fits(page, tmp_path / "comparison.png")


def test_each_finding_can_be_heard(page, tmp_path, voxkiln):
    corpus = write_corpus(tmp_path / "my #1 corpus?")
    shutil.copyfile(corpus / "wavs" / "c0.wav", corpus / "wavs" / "c1.wav")
    soundfile.write(corpus / "wavs" / "c2.wav", (tones(2) * 9).clip(-1, 1), 22050, format="AIFF")
    soundfile.write(corpus / "wavs" / "c3.wav", tones(3, 0.2), 22050)
    assert voxkiln("check", corpus, f"out={tmp_path}").code == 0
    page.goto((tmp_path / "check.html").as_uri())
    players = page.locator("article audio").all()
    assert len(players) == page.locator("article").count() >= 3
    assert all(player.evaluate(PLAY) > 0.1 for player in players)
    fits(page, tmp_path / "check.png")
