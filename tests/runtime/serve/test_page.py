"""The server's page, and a page of another origin, in Chromium."""

import pytest
import soundfile
from playwright.sync_api import expect

from tests.support.page import WIDTHS, chromium, fits
from tests.support.serve import FORMATS, SPEECH, scripted, serving, until

pytestmark = pytest.mark.real


@pytest.fixture(params=WIDTHS)
def page(request):
    with chromium() as browser:
        yield browser.new_page(viewport={"width": request.param, "height": 800})


def test_every_format_plays_and_downloads(models):
    with serving(list(models.values()), key="sesame") as server, chromium() as browser:
        page = browser.new_page()
        requests, crashes = [], []
        page.on("request", lambda request: requests.append(request))
        page.on("pageerror", lambda error: crashes.append(error))
        page.goto(server.url)
        page.get_by_label("API key").fill("sesame")
        page.keyboard.press("Tab")
        page.get_by_label("Model").select_option("super")
        expect(page.locator("#about")).to_contain_text("stand-in")
        expect(page.locator("#about")).to_contain_text("<laugh>")
        page.get_by_label("Voice").select_option("M2")
        page.get_by_label("Text").fill("Go on.")
        for format in FORMATS[:-1]:
            page.get_by_label("Format").select_option(format)
            page.get_by_role("button", name="Speak").click()
            expect(page.locator("#download")).to_have_attribute("download", f"speech.{format}", timeout=60000)
            assert page.locator("audio").evaluate("async a => (await a.play(), a.duration)") > 0.1
        with page.expect_download() as download:
            page.get_by_role("link", name="Download").click()
        assert soundfile.info(download.value.path()).samplerate == 44100
        assert [request.post_data_json["voice"] for request in requests if request.method == "POST"] == ["M2"] * 5

        page.get_by_label("Model").select_option("tiny")
        expect(page.locator("#about")).to_contain_text("vits")
        page.get_by_label("Text").fill("?!")
        page.get_by_role("button", name="Speak").click()
        expect(page.get_by_role("alert")).to_contain_text("nothing to speak in '?!'")
        page.set_viewport_size({"width": 360, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert all(request.url.removeprefix("blob:").startswith((server.url, "data:")) for request in requests)
        assert not crashes


@pytest.mark.parametrize("public_lists", [False, True])
def test_the_first_click_after_the_key_speaks_and_the_choices_stay(models, page, public_lists, tmp_path):
    with serving([models["koko"], models["super"]], key="sesame", public_lists=public_lists) as server:
        page.goto(server.url)
        expect(page.get_by_role("alert")).to_have_text("Enter this server's API key.")
        page.get_by_label("Text").fill("Go on.")
        page.get_by_label("API key").fill("open up")
        page.get_by_role("button", name="Speak").click(delay=200)
        expect(page.get_by_role("alert")).to_contain_text("That API key is wrong")
        page.get_by_label("API key").fill("sesame")
        page.get_by_role("button", name="Speak").click(delay=200)
        expect(page.get_by_role("status")).to_contain_text("s of speech", timeout=60000)
        groups = page.locator("#voice optgroup").evaluate_all("groups => groups.map(group => group.label)")
        assert groups == ["American English", "Spanish"]
        expect(page.locator("#voice option").first).to_contain_text("(female, American English)")
        fits(page, tmp_path / "server.png")

        page.get_by_label("Model").select_option("super")
        page.get_by_label("Voice").select_option("M2")
        page.get_by_label("API key").fill("sesame ")
        with page.expect_request(f"**{SPEECH}") as sent:
            page.get_by_role("button", name="Speak").click(delay=200)
        assert [sent.value.post_data_json[field] for field in ("model", "voice")] == ["super", "M2"]


def test_stop_and_a_lost_connection_are_said_in_words(page):
    with scripted() as (server, speaker):
        page.goto(server.url)
        page.get_by_label("Text").fill("wait")
        page.get_by_role("button", name="Speak").click()
        page.wait_for_timeout(100)
        until(lambda: speaker.begun)
        page.get_by_role("button", name="Stop").click()
        expect(page.get_by_role("status")).to_have_text("Stopped.")
    page.get_by_role("button", name="Speak").click()
    expect(page.get_by_role("alert")).to_contain_text("The connection to the server was lost")


def test_only_an_allowed_origin_can_call(models):
    script = """async (url) => {
        const headers = { "Content-Type": "application/json", Authorization: "Bearer sesame" };
        const reply = await fetch(url, { method: "POST", headers, body: '{"input": "Hi."}' }).catch(() => null);
        return reply && [reply.status, reply.headers.get("X-Voxkiln-Weights")];
    }"""
    with scripted() as (site, _), chromium() as browser:
        page = browser.new_page()
        page.goto(f"{site.url}/health")
        for origins, expected in (([site.url], [200, "real"]), (["http://127.0.0.1:1"], None), ([], None)):
            with serving([models["tiny"]], key="sesame", origins=origins) as server:
                assert page.evaluate(script, server.url + SPEECH) == expected
