"""The server as Chromium and Schemathesis find it, and with real voices."""

import shutil
import subprocess
import sys

import pytest
import soundfile

from tests.serve_support import FORMATS, decoded, likeness, serve_command, serving
from tests.support import unavailable
from voxkiln.runtime.serve.limits import Limits

pytestmark = pytest.mark.real


def test_the_openai_client_gets_real_speech_in_every_format(ljspeech_voice, kokoro_build, tmp_path):
    kokoro = kokoro_build("npm_voices=true", "format=crispasr", "languages=en-gb")
    with serve_command(tmp_path / "log", f"vits={ljspeech_voice}", f"kokoro={kokoro}") as server:
        for model in ("vits", "kokoro"):
            check_formats(server, model)


def check_formats(server, model):
    speech, order = server.openai().audio.speech, {"model": model, "voice": "alloy", "input": "Warm kilns."}
    expected = decoded(server.speak(order["input"], model=model, seed=1).content, "wav")
    for format in FORMATS:
        whole = speech.create(**order, response_format=format, extra_body={"seed": 1, "stream": False}).content
        with speech.with_streaming_response.create(
            **order, response_format=format, stream_format="audio", extra_body={"seed": 1}
        ) as reply:
            streamed = b"".join(reply.iter_bytes())
        for content in (whole, streamed):
            assert likeness(*decoded(content, format), *expected) > 0.97, (model, format)


def test_schemathesis_finds_no_fault(models, tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    with serving(list(models.values()), Limits(characters=200), key="sesame") as server:
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json", "--seed", "1"]
        flags = ["--checks", checks, "--max-examples", "60", "--header", "Authorization: Bearer sesame"]
        run = subprocess.run([*command, *flags], cwd=tmp_path, capture_output=True, text=True, timeout=600)
    print(run.stdout)
    assert run.returncode == 0 and "Tested: 9" in run.stdout, run.stderr


def test_the_page_in_chromium(models, tmp_path):
    from playwright.sync_api import expect, sync_playwright

    chromium = shutil.which("chromium") or unavailable("Chromium is not on PATH")
    with serving(list(models.values()), key="sesame") as server, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"]).new_page()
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
        page.screenshot(path=tmp_path / "page.png")

        page.get_by_label("Model").select_option("tiny")
        expect(page.locator("#about")).to_contain_text("vits")
        page.get_by_label("Text").fill("?!")
        page.get_by_role("button", name="Speak").click()
        expect(page.get_by_role("alert")).to_contain_text("nothing to speak in '?!'")
        page.set_viewport_size({"width": 360, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert all(request.url.removeprefix("blob:").startswith((server.url, "data:")) for request in requests)
        assert not crashes
