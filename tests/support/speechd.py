"""Debian's speech-dispatcher, run in a folder of its own. It plays into a pipe, which is read like a sound card."""

import fcntl
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress

import numpy as np

from tests.support import unavailable
from tests.support.serve import until
from voxkiln.runtime import Speech


class SoundCard:
    """Takes 16-bit audio no faster than it would play, so that a stop has something to stop."""

    def __init__(self, path, rate):
        os.mkfifo(path)
        self._pipe, self._rate, self._played = os.open(path, os.O_RDWR | os.O_NONBLOCK), rate, bytearray()
        fcntl.fcntl(self._pipe, fcntl.F_SETPIPE_SZ, 4096)
        self.is_paced, self._is_open = False, True
        self._thread = threading.Thread(target=self._play)
        self._thread.start()

    @property
    def seconds(self):
        return len(self._played) / 2 / self._rate

    def take(self):
        played, self._played = self._played, bytearray()
        return Speech(np.frombuffer(played, "<i2").astype(np.float32) / 32768, self._rate)

    def close(self):
        self._is_open = False
        self._thread.join()
        os.close(self._pipe)

    def _play(self):
        while self._is_open:
            block = b""
            with suppress(BlockingIOError):
                self._played += (block := os.read(self._pipe, 4096))
            time.sleep(len(block) / 2 / self._rate if block and self.is_paced else 0.0005 * (not block))


class Dispatcher:
    def __init__(self, environment, card):
        self.environment, self.card = environment, card

    def say(self, *words):
        """What `spd-say` prints."""
        command = ["spd-say", "-o", "voxkiln", *words]
        return subprocess.run(
            command, env=self.environment, check=True, capture_output=True, text=True, timeout=120
        ).stdout

    def heard(self, *words):
        self.card.take()
        self.say("--wait", *words)
        time.sleep(0.1)
        return self.card.take()

    @contextmanager
    def session(self):
        """A connection in the server's own protocol, as Orca keeps one. It gives the lines to send and to read."""
        with socket.socket(socket.AF_UNIX) as client:
            client.settimeout(120)
            client.connect(self.environment["SPEECHD_ADDRESS"].partition(":")[2])
            with client.makefile("rw", newline="\r\n", buffering=1) as lines:

                def ask(command):
                    print(command, file=lines, flush=True)
                    return next(line for line in lines if line[3] == " " and line[0] != "7")

                for setting in ("CLIENT_NAME me:test:main", "OUTPUT_MODULE voxkiln"):
                    assert ask(f"SET self {setting}").startswith("2")
                yield ask, lines


@contextmanager
def dispatcher(home, bundle, rate):
    if not shutil.which("speech-dispatcher"):
        unavailable("install speech-dispatcher")
    environment = {name: value for name, value in os.environ.items() if not name.startswith("XDG_")}
    environment |= {"XDG_DATA_HOME": f"{home}/share", "XDG_CONFIG_HOME": f"{home}/config", "XDG_RUNTIME_DIR": str(home)}
    environment["SPEECHD_ADDRESS"] = f"unix_socket:{home}/socket"
    (settings := home / "config/speech-dispatcher").mkdir(parents=True)
    (home / "share").mkdir()
    with open("/etc/speech-dispatcher/speechd.conf") as debians:  # noqa: PTH123
        device = f'AudioOutputMethod "alsa"\nAudioALSADevice "file:FILE={home}/card,FORMAT=raw"\n'
        (settings / "speechd.conf").write_text(debians.read() + device)
    install = [sys.executable, "-m", "voxkiln.pipeline.cli", "speech-dispatcher", bundle, "--install"]
    subprocess.run(install, env=environment, check=True)
    card = SoundCard(home / "card", rate)
    command = [
        "speech-dispatcher",
        "--run-single",
        "--timeout",
        "0",
        "--socket-path",
        home / "socket",
        "--log-dir",
        home,
    ]
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as server:
        try:
            until((home / "socket").exists, 120)
            yield Dispatcher(environment, card)
        finally:
            server.terminate()
            server.wait()
            card.close()
