"""A private PulseAudio server that plays in real time into a file, so that a test can read what a program played."""

import shutil
import subprocess
from contextlib import ExitStack, contextmanager

import numpy as np

from tests.support import unavailable
from tests.support.serve import until
from voxkiln.runtime import Speech

RATE, AUDIBLE = 16000, 1e-3


class Loudspeaker:
    def __init__(self, recording):
        self._recording, self._read = recording, 0

    def so_far(self):
        """The samples that have been played since the last call of any method, silence included."""
        samples = np.fromfile(self._recording, "<f4", offset=self._read)
        self._read += samples.nbytes
        return samples

    def is_sounding(self):
        return np.abs(self.so_far()).max(initial=0) > AUDIBLE

    def heard(self):
        # The last of the sound may still be in PulseAudio's buffers, so one more second is recorded.
        enough = self._recording.stat().st_size + 4 * RATE
        until(lambda: self._recording.stat().st_size >= enough)
        return Speech(self.so_far(), RATE)

    def seconds_heard(self):
        """For how long it was not silent."""
        samples, frame = self.heard().samples, RATE // 50
        peaks = np.abs(samples[: len(samples) // frame * frame]).reshape(-1, frame).max(axis=1)
        return (peaks > AUDIBLE).sum() * frame / RATE


@contextmanager
def running(folder, environment, output, *command):
    """A program that is stopped when the block ends. Its errors go to a log that is named after it."""
    # If the tests crash, a recorder that outlived them would write until the disk is full.
    mortal = ["setpriv", "--pdeathsig", "TERM", *command]
    with (
        (folder / f"{command[0]}.log").open("wb") as log,
        (folder / output).open("wb") as stream,
        subprocess.Popen(mortal, env=environment, stdout=stream, stderr=log) as process,
    ):
        try:
            yield
        finally:
            process.terminate()


@contextmanager
def loudspeaker(home, environment, latency_ms=50):
    """This adds to `environment` what a program needs to play through it."""
    for program in ("pulseaudio", "parec"):
        shutil.which(program) or unavailable(f"{program} is not on PATH")
    environment |= {"HOME": str(home), "XDG_RUNTIME_DIR": str(home), "PULSE_SERVER": f"unix:{home}/sound"}
    modules = ["module-null-sink norewinds=1", f"module-native-protocol-unix socket={home}/sound"]
    server = ["pulseaudio", "-n", "--exit-idle-time=-1", *(f"--load={each}" for each in modules)]
    shape = ("--format=float32le", "--channels=1", f"--rate={RATE}", f"--latency-msec={latency_ms}")
    with ExitStack() as stack:
        stack.enter_context(running(home, environment, "pulseaudio.out", *server))
        until((home / "sound").exists)
        stack.enter_context(running(home, environment, "heard.f32", "parec", "--device=null.monitor", *shape))
        yield Loudspeaker(home / "heard.f32")
