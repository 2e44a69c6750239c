"""Debian's speech-dispatcher, with its own settings, in a home folder and on a loudspeaker of its own."""

import os
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager

from tests.support import unavailable
from tests.support.loudspeaker import loudspeaker, running
from tests.support.serve import until
from voxkiln.runtime.storage import cache_folder


class Dispatcher:
    def __init__(self, environment, sound):
        self.environment, self.sound = environment, sound

    def say(self, *words):
        """What `spd-say` prints."""
        command = ["spd-say", "-o", "voxkiln", *words]
        return subprocess.run(
            command, env=self.environment, check=True, capture_output=True, text=True, timeout=120
        ).stdout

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
def dispatcher(home, bundle, latency_ms=50):
    if not shutil.which("speech-dispatcher"):
        unavailable("install speech-dispatcher")
    environment = {name: value for name, value in os.environ.items() if not name.startswith("XDG_")}
    environment |= {"SPEECHD_ADDRESS": f"unix_socket:{home}/socket", "VOXKILN_CACHE": str(cache_folder())}
    (home / ".local/share").mkdir(parents=True)
    install = [sys.executable, "-m", "voxkiln.pipeline.cli", "speech-dispatcher", bundle, "--install"]
    server = [
        "speech-dispatcher",
        "--run-single",
        "--timeout",
        "0",
        "--socket-path",
        home / "socket",
        "--log-dir",
        home,
    ]
    with loudspeaker(home, environment, latency_ms) as sound:
        subprocess.run(install, env=environment, check=True)
        with running(home, environment, "server.out", *server):
            until((home / "socket").exists, 120)
            yield Dispatcher(environment, sound)
