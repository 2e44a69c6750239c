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
import subprocess
import time
from contextlib import ExitStack, contextmanager
from itertools import count

import numpy as np

from tests.support import unavailable
from tests.support.serve import until
from voxkiln.runtime import Speech

PATIENCE_SECONDS, RATE = 600, 16000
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
    def __init__(self, socket, recording):
        self._socket, self._recording, self._ids, self._read = socket, recording, count(), 0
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

    def heard(self):
        """All that the loudspeaker has played since the last call, silence included."""
        # The last of the sound may still be in PulseAudio's buffers, so one more second is recorded.
        enough = self._recording.stat().st_size + 4 * RATE
        until(lambda: self._recording.stat().st_size >= enough)
        samples = np.fromfile(self._recording, "<f4", offset=self._read)
        self._read += samples.nbytes
        return Speech(samples, RATE)

    def seconds_heard(self):
        """For how long the loudspeaker was not silent, since the last call of this or of `heard`."""
        samples, frame = self.heard().samples, RATE // 50
        peaks = np.abs(samples[: len(samples) // frame * frame]).reshape(-1, frame).max(axis=1)
        return (peaks > 1e-3).sum() * frame / RATE

    def _send(self, method, **params):
        self._socket.send(json.dumps({"id": next(self._ids), "method": method, "params": params}))
        reply = json.loads(self._socket.recv(PATIENCE_SECONDS))
        assert reply["type"] == "success", reply
        return reply["result"]


@contextmanager
def firefox(folder, preferences=None):
    """`folder` gets the profile, the logs and the recording. `preferences` are those of about:config."""
    from websockets.sync.client import connect

    for program in ("firefox-esr", "pulseaudio", "parec"):
        shutil.which(program) or unavailable(f"{program} is not on PATH")
    (home := folder / "firefox").mkdir()
    settings = (PREFERENCES | (preferences or {})).items()
    (home / "user.js").write_text("".join(f'user_pref("{name}", {json.dumps(value)});\n' for name, value in settings))
    environment = os.environ | {"HOME": str(home), "XDG_RUNTIME_DIR": str(home), "PULSE_SERVER": f"unix:{home}/sound"}
    with ExitStack() as stack:

        def start(output, *command):
            log = stack.enter_context((home / f"{command[0]}.log").open("wb"))
            stream = stack.enter_context((home / output).open("wb"))
            process = stack.enter_context(subprocess.Popen(command, env=environment, stdout=stream, stderr=log))
            stack.callback(process.terminate)

        modules = ["module-null-sink norewinds=1", f"module-native-protocol-unix socket={home}/sound"]
        start("pulseaudio.out", "pulseaudio", "-n", "--exit-idle-time=-1", *(f"--load={each}" for each in modules))
        until((home / "sound").exists)
        shape = ("--format=float32le", "--channels=1", f"--rate={RATE}", "--latency-msec=50")
        start("heard.f32", "parec", "--device=null.monitor", *shape)
        start("firefox.out", "firefox-esr", "--headless", "--profile", home, "--remote-debugging-port", "0")

        def address():
            return re.search(r"BiDi listening on (\S+)\n", (home / "firefox-esr.log").read_text(errors="replace"))

        until(address, PATIENCE_SECONDS)
        socket = stack.enter_context(connect(f"{address()[1]}/session", proxy=None, max_size=None, ping_interval=None))
        yield Firefox(socket, home / "heard.f32")
