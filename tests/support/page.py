"""A bundle's page in Chromium, from a plain file server, with every other host out of reach."""

import shutil
import threading
from contextlib import contextmanager, suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urljoin

from tests.support import unavailable
from voxkiln.runtime import Speech
from voxkiln.runtime.audio.files import read_audio

PATIENCE_MS = 900_000
OFFLINE = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
WIDTHS = (1100, 360)
WEBGPU = ["--enable-unsafe-webgpu"]
WATCH_MARKS = """() => {
    window.marks = [];
    const note = () => marks.push(...[...transcript.querySelectorAll("mark")].map((mark) => mark.textContent));
    new MutationObserver(note).observe(transcript, { childList: true });
}"""


class Files(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def handle(self):
        # A page drops its other downloads once one has failed.
        with suppress(ConnectionError):
            super().handle()


@contextmanager
def hosting(bundle, handler=Files):
    """The address of a bundle's page on a plain file server."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(handler, directory=bundle.parent)) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/{bundle.name}/"
        finally:
            server.shutdown()


@contextmanager
def chromium(*flags):
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or unavailable("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=[*OFFLINE, *flags])


@contextmanager
def visit(bundle, flags=(), query="", in_worker="", width=1000, handler=Files):
    """The page, once it is ready. `in_worker` is a script that runs before the model's."""
    requests = []
    with hosting(bundle, handler) as url, chromium(*flags) as browser:
        context = browser.new_context(viewport={"width": width, "height": 760})
        context.set_default_timeout(PATIENCE_MS)
        context.on("request", lambda request: requests.append(request.url))
        script = in_worker + (bundle / "web" / "worker.js").read_text("utf-8")
        if in_worker:
            context.route("**/worker.js*", lambda route: route.fulfill(body=script, content_type="text/javascript"))
        page = context.new_page()
        page.goto(url + query)
        settled(page, "Ready.")
        yield page
    assert all(each.removeprefix("blob:").startswith(urljoin(url, "/")) for each in requests)


def fits(page, screenshot):
    """Nothing is cut off at the side, or has to be scrolled to there."""
    page.screenshot(path=screenshot, full_page=True)
    script = """() => [...document.querySelectorAll("body *:not(option, optgroup, svg *)")]
        .filter((each) => each.checkVisibility() && each.getBoundingClientRect().right > innerWidth + 1)
        .map((each) => each.outerHTML.slice(0, 80))"""
    assert (too_wide := page.evaluate(script)) == [], too_wide


def settled(page, status):
    page.locator(f"#status:text-is('{status}'), #error:not(:empty)").first.wait_for()
    assert page.locator("#error").inner_text() == ""


def spoken(page, text):
    """By the keyboard alone, and as downloaded."""
    page.get_by_label("Text").fill(text)
    for key in ("Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    page.locator("#result:not([hidden]), #error:not(:empty)").first.wait_for()
    assert page.locator("#error").inner_text() == ""
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").press("Enter")
    return Speech(*read_audio(download.value.path()))


def read_in_page(page, texts, voice=None):
    """Through the module, as a web developer would import it."""
    script = """async ([texts, voice]) => {
        window.speaker ??= await (await import("./web/voxkiln.js")).load("./", { provider: "wasm" });
        return texts.map((text) => speaker.read(text, { voice: voice ?? undefined }));
    }"""
    return page.evaluate(script, [texts, voice])


def marks_seen(page):
    """Returns a function that lists the words which the page's transcript has marked since this call."""
    page.evaluate(WATCH_MARKS)
    return lambda: page.evaluate("() => marks")
