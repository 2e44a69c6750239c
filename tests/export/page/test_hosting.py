"""A bundle's page on hosts that are slow, faulty or strict, and a bundle whose large files are in parts."""

import threading
from pathlib import Path

import onnxruntime
import pytest
from playwright.sync_api import expect

from tests.support import as_in_the_hub_cache, damaged_copy
from tests.support.page import Files, chromium, fits, hosting, marks_seen, settled, visit
from voxkiln.runtime import load, verify
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.errors import ModelFault
from voxkiln.runtime.storage import files_under

PART = "front-00002-of-00003.onnx_data"
WASM_PART = "web/vendor/ort-wasm-simd-threaded.asyncify.part2.wasm"
ESPEAK = "web/vendor/espeak-ng.data"
# It counts the pieces of speech that the page has started, and that have neither ended nor been silenced.
SOUNDING = """
const sources = new Set(), start = AudioBufferSourceNode.prototype.start;
AudioBufferSourceNode.prototype.start = function (when) {
  sources.add([this.context, when + this.buffer.duration]);
  start.call(this, when);
};
window.sounding = () =>
  [...sources].filter(([sound, end]) => sound.state !== "closed" && sound.currentTime < end - 0.05).length;
"""


def faulty_host(name, change, claims_all=False):
    """A fake of a host that answers with `change(content)` for one file, or with 404 where that is None."""

    class Host(Files):
        def do_GET(self):
            if not self.path.partition("?")[0].endswith(f"/{name}"):
                return super().do_GET()
            whole = Path(self.translate_path(self.path)).read_bytes()
            if (content := change(whole)) is None:
                return self.send_error(404)
            self.send_response(200)
            self.send_header("Content-Type", self.guess_type(name))
            self.send_header("Content-Length", str(len(whole if claims_all else content)))
            self.end_headers()
            return self.wfile.write(content)

    return Host


def half(content):
    return content[: len(content) // 2]


@pytest.mark.real
def test_every_file_fits_a_strict_host_and_the_model_is_stored_once(vits_page, kokoro_page):
    for bundle in (vits_page, kokoro_page):
        assert max(path.stat().st_size for path in files_under(bundle).values()) <= 25 * 2**20
    # The published voice's one file has 63.5 MB.
    assert 62e6 < sum(path.stat().st_size for path in vits_page.glob("*.onnx*")) < 64e6
    # Only a bundle that an earlier release would misread has the new version. Both of these have a lexicon.
    assert [Bundle.open(bundle).manifest.format_version for bundle in (vits_page, kokoro_page)] == [4, 3]
    assert onnxruntime.InferenceSession(vits_page / "front.onnx").get_inputs()[0].name == "input"


@pytest.mark.real
def test_parts_are_verified_and_open_from_the_hubs_cache(vits_page, tmp_path):
    assert verify(as_in_the_hub_cache(vits_page, tmp_path / "hub"), ["cpu"]).verdict == "not run on its target"
    missing = damaged_copy(vits_page, tmp_path, lambda copy: (copy / PART).unlink())
    assert [check.reason for check in verify(missing, ["cpu"]).checks if check.status == "failed"] == [
        f"{PART} is missing"
    ]
    with pytest.raises(ModelFault, match=PART), load(missing) as speaker:
        speaker.speak("Hi.")


@pytest.mark.real
def test_a_page_that_cannot_load_says_why(vits_page):
    faults = [
        (faulty_host(ESPEAK, half), f"{ESPEAK} is cut off: 12,007,276 of its 24,014,553 bytes came."),
        (faulty_host(PART, half, claims_all=True), f"{PART} is cut off"),
        (faulty_host(WASM_PART, lambda _: None), f"{WASM_PART} is missing: the host answered 404."),
        (faulty_host(WASM_PART, lambda content: content[::-1]), f"{WASM_PART} is not the file that was built."),
        (faulty_host("web/page.json", lambda content: content * 2), "web/page.json is not the file that was built."),
        # Cloudflare Pages answers for a missing file with the site's front page.
        (faulty_host("manifest.json", lambda _: b"<!doctype html>"), "manifest.json is missing or cut off."),
        (faulty_host("web/vendor/ort.js", half), "scripts are missing or cut off"),
        (faulty_host("web/page.js", lambda _: None), "scripts are missing or cut off"),
    ]
    with chromium() as browser:
        page = browser.new_page()

        def says(url, message):
            page.goto(url)
            expect(page.get_by_role("alert")).to_contain_text(message, timeout=120_000)
            expect(page.locator("#status")).to_have_text("")
            expect(page.get_by_role("progressbar")).to_be_hidden()

        says((vits_page / "index.html").as_uri(), "python -m http.server")
        for host, message in faults:
            with hosting(vits_page, host) as url:
                says(url, message)


@pytest.mark.real
def test_it_shows_progress_marks_each_word_and_says_done_once_one_copy_has_played(vits_page, tmp_path):
    seen = threading.Event()
    slow = faulty_host(PART, lambda content: seen.wait(120) and content)
    with hosting(vits_page, slow) as url, chromium() as browser:
        page = browser.new_page(viewport={"width": 360, "height": 760})
        page.set_default_timeout(120_000)
        page.add_init_script(SOUNDING)
        page.goto(f"{url}?provider=wasm")
        held = (vits_page / PART).stat().st_size
        page.wait_for_function("(held) => progress.max - progress.value === held", arg=held)
        expect(page.get_by_role("progressbar")).to_be_visible()
        total = page.evaluate("progress.max")
        assert page.locator("#megabytes").inner_text() == f"{(total - held) / 1e6:.0f} of {total / 1e6:.0f} MB"
        seen.set()
        settled(page, "Ready.")
        expect(page.get_by_role("progressbar")).to_be_hidden()
        expect(page.locator("#threads")).to_contain_text("Cross-Origin-Embedder-Policy", use_inner_text=True)

        def speak(text):
            page.get_by_label("Text").fill(text)
            page.get_by_role("button", name="Speak").click()
            page.get_by_role("link", name="Download").wait_for()

        def state():
            return page.evaluate("[document.getElementById('status').textContent, sounding() > 0, !player.paused]")

        speak("Hi. [pause:60s]")
        assert state() == ["Speaking…", True, False]
        page.evaluate("player.play()")
        page.wait_for_function("() => sounding() === 0", timeout=10_000)
        assert state() == ["Speaking…", False, True]

        marked = marks_seen(page)
        speak(text := "𝐎h, **only** $12.50. [pause:0.5s] Wonderful!")
        settled(page, "Done.")
        assert state() == ["Done.", False, False]
        # A busy machine draws too few frames to show every short word.
        assert "$12.50" in marked()
        # The earlier text was still playing when the watch began, so its word may come first.
        assert marked() == [word for word in ("Hi", "𝐎h", "only", "$12.50", "Wonderful") if word in marked()]
        expect(page.locator("mark")).to_have_count(0)
        assert page.locator("#transcript").text_content() == text
        page.evaluate("player.play()")
        page.wait_for_function("() => document.querySelector('mark')?.textContent === '$12.50'", timeout=30_000)
        fits(page, tmp_path / "marked.png")
        page.get_by_role("button", name="Stop").click()
        assert state()[1:] == [False, False]


@pytest.mark.acceptance
def test_two_headers_give_it_threads(kokoro_page):
    # A fake of a machine with four cores, of which ONNX Runtime takes half.
    four_cores = b"Object.defineProperty(WorkerNavigator.prototype, 'hardwareConcurrency', { value: 4 });"

    class Host(faulty_host("web/worker.js", lambda script: four_cores + script)):
        def end_headers(self):
            self.send_header("Cross-Origin-Opener-Policy", "same-origin")
            self.send_header("Cross-Origin-Embedder-Policy", "require-corp")
            super().end_headers()

    with visit(kokoro_page, query="?provider=wasm", handler=Host) as page:
        assert page.locator("#threads").inner_text() == "WebAssembly runs on 2 threads."
