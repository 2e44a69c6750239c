"""The studio as its own process, and Chromium with a fake microphone that plays a file."""

import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import soundfile

from tests.support.page import chromium

PATIENCE_MS = 180_000


@contextmanager
def running(corpus, *words, before=""):
    """The address that the command prints, and its process. `before` is Python code that runs in it first."""
    script = f"{before}\nimport sys\nfrom voxkiln.pipeline.cli import main\nsys.exit(main())"
    command = [sys.executable, "-P", "-c", script, "studio", corpus, *map(str, words), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().strip()
            assert url.startswith("http://127.0.0.1:"), "the studio did not start"
            yield url, process
        finally:
            process.terminate()


@contextmanager
def visit(url, width=1100, microphone=None):
    """The page. It may ask nothing of another origin, and may raise no error."""
    fake = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
    flags = [*fake, f"--use-file-for-fake-audio-capture={microphone}%noloop"] if microphone else []
    with chromium(*flags) as browser:
        context, requests, errors = browser.new_context(viewport={"width": width, "height": 800}), [], []
        context.set_default_timeout(PATIENCE_MS)
        context.on("request", lambda request: requests.append(request.url))
        context.on("weberror", lambda error: errors.append(error.error))
        page = context.new_page()
        page.goto(url)
        page.locator("[aria-selected=true]").wait_for()
        yield page
    assert not errors
    assert all(request.removeprefix("blob:").startswith((url.rsplit("/", 2)[0], "data:")) for request in requests)


def tab_to(page, locator):
    """Reach a control with the Tab key alone."""
    locator.wait_for()
    for _ in range(150):
        if locator.evaluate("control => control === document.activeElement"):
            return
        page.keyboard.press("Tab")
    raise AssertionError(f"Tab never reaches {locator}")


def press(page, locator):
    tab_to(page, locator)
    page.keyboard.press("Enter")


def read_aloud(page, microphone, samples, rate):
    """Record these samples, by the keyboard. The fake microphone starts its file each time that it is opened."""
    padded = np.pad(samples, (rate // 2, rate)) + np.random.default_rng(0).normal(0, 3e-4, len(samples) + rate * 3 // 2)
    soundfile.write(microphone, padded.clip(-1, 1), rate)
    # Leaving the step closes the microphone.
    page.keyboard.press("3")
    page.keyboard.press("1")
    page.locator("#take[aria-disabled=false]").wait_for()
    page.keyboard.press("Space")
    page.locator("#booth.recording").wait_for()
    page.wait_for_timeout(1000 * (len(samples) / rate + 0.9))
    page.keyboard.press("Space")
    page.locator("#take-label:text-matches('Record|Redo')").wait_for()


def seconds_played(player):
    return player.evaluate("async (player) => (await player.play(), player.duration)")
