"""Debian's Firefox, driven over WebDriver BiDi, with a loudspeaker whose sound a test can read.

Playwright drives only its own patched Firefox. The loudspeaker is a private PulseAudio server, so `heard` is what
Firefox really played, and not what a page believes. The Debian packages are firefox-esr and pulseaudio.

    with firefox(tmp_path) as browser:
        browser.goto(url)
        browser.click("#speak")
        browser.until("document.querySelector('#status').textContent === 'Done.'")
        assert browser.seconds_heard() > 1
"""

import json
import os
import re
import shutil
import time
from contextlib import ExitStack, contextmanager
from itertools import count

from tests.support import unavailable
from tests.support.loudspeaker import loudspeaker, running
from tests.support.serve import until

PATIENCE_SECONDS = 600
# Without DNS, Firefox reaches only addresses such as 127.0.0.1.
PREFERENCES = {"network.dns.disabled": True}
# It plays to the end, and fails on a format that Firefox cannot decode.
PLAY_THROUGH = """async (selector, index) => {
    const player = document.querySelectorAll(selector)[index];
    const over = new Promise((resolve, reject) => {
        player.addEventListener("ended", resolve);
        player.addEventListener("error", () => reject(new Error(player.error.message)));
    });
    await player.play();
    await over;
    return player.duration;
}"""


class Firefox:
    def __init__(self, socket, sound):
        self._socket, self._ids, self.heard, self.seconds_heard = socket, count(), sound.heard, sound.seconds_heard
        self._send("session.new", capabilities={})
        self._tab = self._send("browsingContext.getTree")["contexts"][0]["context"]

    def goto(self, url):
        self._send("browsingContext.navigate", context=self._tab, url=url, wait="complete")

    def evaluate(self, function, *arguments):
        """Call a JavaScript function in the page, as if the user had just clicked. JSON goes in and comes out."""
        expression = f"(async () => JSON.stringify((await ({function})(...{json.dumps(arguments)})) ?? null))()"
        target = {"context": self._tab}
        reply = self._send(
            "script.evaluate", expression=expression, target=target, awaitPromise=True, userActivation=True
        )
        assert reply["type"] == "success", reply["exceptionDetails"]["text"]
        return json.loads(reply["result"]["value"])

    def until(self, expression):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not self.evaluate(f"() => Boolean({expression})"):
            assert time.monotonic() < deadline, f"{expression} never came true"
            time.sleep(0.2)

    def click(self, selector):
        self.evaluate("(selector) => document.querySelector(selector).click()", selector)

    def fill(self, selector, value):
        """Give a field or a menu this value."""
        script = """(selector, value) => {
            const field = Object.assign(document.querySelector(selector), { value });
            for (const kind of ["input", "change"]) field.dispatchEvent(new Event(kind, { bubbles: true }));
        }"""
        self.evaluate(script, selector, value)

    def play(self, selector="audio", index=0):
        """Play an audio element to its end, and return its length in seconds."""
        return self.evaluate(PLAY_THROUGH, selector, index)

    def _send(self, method, **params):
        self._socket.send(json.dumps({"id": next(self._ids), "method": method, "params": params}))
        reply = json.loads(self._socket.recv(PATIENCE_SECONDS))
        assert reply["type"] == "success", reply
        return reply["result"]


@contextmanager
def firefox(folder, preferences=None):
    """`folder` gets the profile, the logs and the recording. `preferences` are those of about:config."""
    from websockets.sync.client import connect

    shutil.which("firefox-esr") or unavailable("firefox-esr is not on PATH")
    (home := folder / "firefox").mkdir()
    settings = (PREFERENCES | (preferences or {})).items()
    (home / "user.js").write_text("".join(f'user_pref("{name}", {json.dumps(value)});\n' for name, value in settings))
    environment = dict(os.environ)
    with ExitStack() as stack:
        sound = stack.enter_context(loudspeaker(home, environment))
        command = ("firefox-esr", "--headless", "--profile", home, "--remote-debugging-port", "0")
        stack.enter_context(running(home, environment, "firefox.out", *command))

        def address():
            return re.search(r"BiDi listening on (\S+)\n", (home / "firefox-esr.log").read_text(errors="replace"))

        until(address, PATIENCE_SECONDS)
        socket = stack.enter_context(connect(f"{address()[1]}/session", proxy=None, max_size=None, ping_interval=None))
        yield Firefox(socket, sound)
