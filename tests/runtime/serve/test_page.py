"""The server's page, and a page of another origin, in Chromium."""

import re

import pytest
import soundfile
from playwright.sync_api import expect

from tests.support.page import WIDTHS, chromium, fits, marks_seen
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
        # This model has no durations.
        assert page.locator("#transcript").text_content() == ""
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


@pytest.fixture
def phone():
    with chromium() as browser:
        yield browser.new_page(viewport={"width": 360, "height": 500})


def say(page, text):
    page.get_by_label("Text").fill(text)
    page.get_by_role("button", name="Speak").click()


def test_the_word_that_is_being_said_is_marked(models, phone, tmp_path):
    text, typed = "𝐎h, **only** <b>$12.50</b>. [pause:0.5s] Wonderful!", ["𝐎h", "only", "$12.50", "Wonderful"]
    with serving([models["koko"]]) as server:
        phone.goto(server.url)
        phone.get_by_label("Format").select_option("flac")
        marked = marks_seen(phone)
        say(phone, text)
        expect(phone.locator("audio")).to_have_js_property("ended", True, timeout=60000)
        # A busy machine draws too few frames to show every short word.
        assert "$12.50" in marked() and marked() == [word for word in typed if word in marked()]
        expect(phone.locator("mark")).to_have_count(0)
        assert phone.locator("#transcript").text_content() == text
        fits(phone, tmp_path / "marked.png")
        # libsndfile reads a FLAC file only if its header has the length.
        with phone.expect_download() as download:
            phone.get_by_role("link", name="Download").click()
        samples, rate = soundfile.read(download.value.path())
        assert len(samples) / rate == pytest.approx(phone.evaluate("player.duration"), abs=0.01)


def test_stop_silences_earlier_speech(phone):
    with scripted() as (server, _):
        phone.goto(server.url)
        for next_text in (None, "wait"):
            say(phone, "go on " * 15)
            expect(phone.locator("audio")).to_have_js_property("paused", False)
            if next_text:
                say(phone, next_text)
            phone.get_by_role("button", name="Stop").click(timeout=5000)
            expect(phone.locator("audio")).to_have_js_property("paused", True)
            expect(phone.get_by_role("status")).to_have_text("Stopped.")


def test_an_error_leaves_no_earlier_speech_to_download(phone):
    with scripted() as (server, _):
        phone.goto(server.url)
        say(phone, "go")
        expect(phone.get_by_role("link", name="Download")).to_be_visible()
        say(phone, "unreadable")
        expect(phone.get_by_role("alert")).to_contain_text("That is unreadable.")
        expect(phone.get_by_role("link", name="Download")).to_be_hidden()
        expect(phone.get_by_role("alert")).to_be_in_viewport(ratio=1)


def test_a_language_lasts_only_as_long_as_its_voice(models, phone):
    with serving([models["koko"], models["super"]]) as server:
        phone.goto(server.url)
        model, voice, language = (phone.locator(f"#{name}") for name in ("model", "voice", "language"))
        language.select_option("en-us")
        voice.select_option("ef_random")
        expect(language).to_have_value("")
        language.select_option("es")
        model.select_option("super")
        expect(phone.locator("#about")).to_contain_text("<laugh>")
        expect(language).to_have_value("")
        # These voices have no language of their own.
        language.select_option("es")
        voice.select_option("M2")
        expect(language).to_have_value("es")


def test_no_message_gives_advice_for_the_command_line(models, phone):
    with serving([models["koko"], models["tiny"], models["super"]]) as server:
        phone.goto(server.url)
        for model, text, problem in (
            ("koko", "Привет", "This voice cannot read Cyrillic"),
            ("tiny", "שלום", "This voice cannot read Hebrew"),
            ("koko", "A [[ ʬˈɪl ]].", "This voice lacks the phoneme"),
            ("super", "A ʬ.", "The model has no token"),
        ):
            phone.get_by_label("Model").select_option(model)
            say(phone, text)
            expect(phone.get_by_role("alert")).to_contain_text(problem)
            message = phone.get_by_role("alert").inner_text()
            assert message.startswith(problem) and not re.search("voxkiln|--|=|lexicon", message), message


def test_on_a_phone_the_keys_message_is_on_the_screen(phone):
    with scripted(key="sesame") as (server, _):
        phone.goto(server.url)
        expect(phone.get_by_role("alert")).to_have_text("Enter this server's API key.")
        for shown in (phone.get_by_role("alert"), phone.get_by_label("API key")):
            expect(shown).to_be_in_viewport(ratio=1)
        phone.get_by_label("API key").fill("open up")
        say(phone, "go")
        expect(phone.get_by_role("alert")).to_contain_text("That API key is wrong")
        for shown in (phone.get_by_role("alert"), phone.get_by_label("API key")):
            expect(shown).to_be_in_viewport(ratio=1)
