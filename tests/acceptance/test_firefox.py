"""Debian's Firefox plays the audio of a bundle's page, the server's page and the report, through a loudspeaker."""

import pytest

from tests.support import build
from tests.support.firefox import firefox
from tests.support.page import hosting, marks_seen
from tests.support.serve import FORMATS, serving
from voxkiln.eval.scorers.whisper import Whisper
from voxkiln.runtime.serve.models import Listing, opened

pytestmark = pytest.mark.acceptance
TEXT = "The weather is very nice today."


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    scorers = ("whisper=null", "utmos=null", "dnsmos=false", "distill_mos=false", "count=2", "short=false")
    keys = ("source=en_US-ljspeech-medium", "format=webgpu", "fast=false", "until=eval")
    return build("vits", tmp_path_factory.mktemp("page"), *keys, *(f"eval.{key}" for key in scorers))


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with firefox(tmp_path_factory.mktemp("browser")) as browser:
        yield browser


def status_or_error(browser, status):
    error = "document.getElementById('error').textContent"
    browser.until(f"document.getElementById('status').textContent.includes('{status}') || {error}")
    assert browser.evaluate(f"() => {error}") == ""


def test_a_bundles_page(bundle, browser):
    with hosting(bundle) as url:
        browser.goto(url)
        status_or_error(browser, "Ready.")
        browser.fill("#text", TEXT)
        assert browser.seconds_heard() == 0
        marked = marks_seen(browser)
        browser.click("#speak")
        status_or_error(browser, "Done.")
    assert "very nice today" in Whisper("base").transcribe(browser.heard(), "en")
    assert browser.play() >= browser.seconds_heard() - 0.1 > 1
    assert "today" in marked()


@pytest.mark.parametrize("format", FORMATS[:-1])
def test_the_servers_page(bundle, browser, format):
    with opened([Listing("voice", bundle)], {}, 1) as models, serving(models) as server:
        browser.goto(server.url)
        browser.fill("#text", TEXT)
        browser.fill("#format", format)
        assert browser.seconds_heard() == 0
        marked = marks_seen(browser)
        browser.click("#speak")
        status_or_error(browser, "s of speech")
        browser.until("player.ended || player.error")
    assert browser.evaluate("() => player.error?.message") is None
    assert browser.evaluate("() => player.duration") >= browser.seconds_heard() - 0.1 > 1
    assert "today" in marked()


def test_the_report(bundle, browser):
    browser.goto((bundle.parent / "report.html").as_uri())
    count = browser.evaluate("() => document.querySelectorAll('audio').length")
    assert count >= 4
    for index in range(count):
        assert browser.play("audio", index) >= browser.seconds_heard() - 0.1 > 0.5
