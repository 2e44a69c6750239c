"""speech-dispatcher's protocol for output modules, from its version 0.11 on. The server plays the audio itself.

Commands are answered on the main thread while another thread speaks, so a stop never waits for the model.
"""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import BinaryIO

import numpy as np

from voxkiln.runtime.audio.samples import Audio
from voxkiln.runtime.audio.speech import Speech
from voxkiln.runtime.audio.writing import encoded
from voxkiln.runtime.console import note
from voxkiln.runtime.errors import VoxkilnError, first_line
from voxkiln.runtime.screen_reader.messages import arguments_for, can_read, ssml_for, volume
from voxkiln.runtime.speaker import Speaker

# The server plays a whole chunk before it looks for a stop.
CHUNK_SECONDS = 0.05
# The silence with which a model begins is cut to this, since a user waits for it at every key.
LEAD_SECONDS, QUIET = 0.03, 0.005
# The server puts a mark with this prefix after each sentence, and can resume from one.
_SERVERS_MARK = "__spd_"
_TEXT_COMMANDS = ("SPEAK", "CHAR", "KEY", "SOUND_ICON")
# What to answer before a command's settings, and after them.
_SETTING_COMMANDS = {
    "SET": ("203 OK RECEIVING SETTINGS", "203 OK SETTINGS RECEIVED"),
    "AUDIO": ("207 OK RECEIVING AUDIO SETTINGS", "203 OK AUDIO INITIALIZED"),
    "LOGLEVEL": ("207 OK RECEIVING LOGLEVEL SETTINGS", "203 OK LOGLEVEL SET"),
}


@dataclass
class _Message:
    command: str
    text: str
    settings: dict[str, str]
    is_over: bool = False
    is_pausing: bool = False


class Module:
    def __init__(self, commands: BinaryIO, replies: BinaryIO, default_voice: str | None) -> None:
        self._commands, self._replies, self._default_voice = commands, replies, default_voice
        self._settings: dict[str, str] = {}
        self._message = _Message("", "", {}, is_over=True)
        self._lock, self._thread = threading.RLock(), ThreadPoolExecutor(1)

    def run(self, open_speaker: Callable[[], Speaker]) -> None:
        """Answer until the server quits."""
        self._commands.readline()
        try:
            self._speaker = open_speaker()
        except (VoxkilnError, OSError) as error:
            self._send(f"399-{first_line(error)}\n399 ERR CANT INIT MODULE")
            raise
        with self._speaker:
            self._send("299-voxkiln\n299 OK LOADED SUCCESSFULLY")
            # The graphs load now, and not at the first key. A message that is over already is not heard.
            self._thread.submit(self._speak, _Message("CHAR", "1", {}, is_over=True), warms_up=True)
            for line in self._commands:
                if (command := line.decode(errors="replace").strip()) == "QUIT":
                    self._message.is_over = True
                    self._send("210 OK QUIT")
                    break
                self._answer(command)
            self._message.is_over = True
            self._thread.shutdown(cancel_futures=True)

    def _answer(self, command: str) -> None:
        if command in _TEXT_COMMANDS:
            self._send("202 OK RECEIVING MESSAGE")
            text = "\n".join(self._data())
            self._message = _Message(command, text, dict(self._settings))
            self._send("200 OK SPEAKING\n701 BEGIN")
            self._thread.submit(self._speak, self._message)
        elif command in _SETTING_COMMANDS:
            self._send(_SETTING_COMMANDS[command][0])
            self._settings |= {name: value for name, _, value in (line.partition("=") for line in self._data())}
            is_playable = self._settings.get("audio_output_method", "server") == "server"
            self._send(_SETTING_COMMANDS[command][1] if is_playable else "300 ERR NEEDS SPEECH-DISPATCHER 0.11")
        elif command == "STOP":
            self._end(self._message, "703 STOP")
        elif command == "PAUSE":
            self._message.is_pausing = True
        elif command.startswith("LIST VOICES"):
            self._send("".join(self._voice_lines()) + "200 OK VOICE LIST SENT")
        else:
            self._send("200 OK DEBUGGING" if command.startswith("DEBUG") else "300 ERR UNKNOWN COMMAND")

    def _data(self) -> Iterator[str]:
        """The lines up to one that is a lone dot. The server doubles a dot that starts a line."""
        for line in self._commands:
            if (text := line.decode(errors="replace").removesuffix("\n")) == ".":
                return
            yield text.removeprefix(".")

    def _voice_lines(self) -> Iterator[str]:
        for voice in dict.fromkeys([self._default_voice or self._speaker.voices[0], *self._speaker.voices]):
            base, dash, region = self._speaker.reader.language_of(voice).partition("-")
            yield f"200-{' '.join(voice.split())}\t{base}{dash}{region.upper()}\tnone\n"

    def _speak(self, message: _Message, *, warms_up: bool = False) -> None:
        if message.is_over and not warms_up:
            return
        try:
            arguments = arguments_for(self._speaker, self._default_voice, message.settings)
            is_readable = partial(can_read, self._speaker, arguments["voice"])
            ssml = ssml_for(message.command, message.text, message.settings, is_readable)
            for event in _events(self._speaker.stream(ssml, **arguments), has_marks="<mark" in ssml):
                with self._lock:
                    if message.is_over:
                        return
                    if not isinstance(event, str):
                        self._send(_audio(event * np.float32(volume(message.settings)), self._speaker.sample_rate))
                        continue
                    self._send(f"700-{' '.join(event.split())}\n700 INDEX MARK")
                    if message.is_pausing and event.startswith(_SERVERS_MARK):
                        self._end(message, "704 PAUSE")
        except Exception as error:
            # The reason may quote what was on the screen, so only its kind goes to the server's log.
            note(f"A message was not spoken ({type(error).__name__}). `voxkiln say` with its text gives the reason.")
        self._end(message, "702 END")

    def _end(self, message: _Message, event: str) -> None:
        with self._lock:
            if not message.is_over:
                message.is_over = True
                self._send(event)

    def _send(self, reply: str | bytes) -> None:
        with self._lock:
            self._replies.write((reply.encode(errors="replace") if isinstance(reply, str) else reply) + b"\n")
            self._replies.flush()


def _events(pieces: Iterator[Speech], *, has_marks: bool) -> Iterator[Audio | str]:
    """Chunks of audio, with the name of each mark where it falls between them."""
    offset, has_begun = 0, False
    for piece in pieces:
        rate, audio, done = piece.sample_rate, piece.samples, 0
        if not has_begun:
            loud = np.flatnonzero(np.abs(audio) > QUIET)
            has_begun, done = (
                bool(loud.size),
                max(0, (loud[0] if loud.size else len(audio)) - round(LEAD_SECONDS * rate)),
            )
        marks = [(round(mark.time * rate) - offset, mark.name) for mark in (has_marks and piece.marks) or ()]
        for place, name in (*marks, (len(audio), None)):
            for start in range(done, min(place, len(audio)), size := round(CHUNK_SECONDS * rate)):
                yield audio[start : min(start + size, place)]
            done = max(done, place)
            if name is not None:
                yield name
        offset += len(audio)


def _audio(audio: Audio, rate: int) -> bytes:
    """The samples are one line, so a line feed in them is escaped, and so is the escape itself."""
    fields = {"bits": 16, "num_channels": 1, "sample_rate": rate, "num_samples": len(audio), "big_endian": 0}
    header = "".join(f"705-{name}={value}\n" for name, value in fields.items()).encode()
    return (
        header
        + b"705-AUDIO\0"
        + encoded(audio).replace(b"\x7d", b"\x7d\x5d").replace(b"\n", b"\x7d\x2a")
        + b"\n705 AUDIO"
    )
