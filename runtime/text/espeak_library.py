"""The child program that loads the eSpeak NG library. `espeak_process` starts it, and says why it is separate.

It reads one call a line as JSON, and writes one answer a line. It imports only the standard library, to start quickly.
"""

import _thread
import ctypes
import json
import os
import signal
import sys
import time
from itertools import count, takewhile

_NO_AUDIO_DEVICE, _NEVER_EXIT = 2, 0x8000
_UTF8, _IPA, _BY_CHARACTER = 1, 2, 1
_IGNORE_AUDIO = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)(lambda *_: 0)
_ON_PHONEMES = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p)
# A clause takes milliseconds. One that takes this much of the processor's time has sent eSpeak into an endless loop.
MOST_SECONDS_FOR_A_CLAUSE = 5


class _Voice(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char_p), ("languages", ctypes.c_void_p), ("identifier", ctypes.c_char_p))


class Library:
    def __init__(self, path: str, data: str) -> None:
        self._espeak, self._selected = ctypes.CDLL(path), ""
        self._has_data = self._espeak.espeak_Initialize(_NO_AUDIO_DEVICE, 0, data.encode(), _NEVER_EXIT) > 0
        self._data = data
        self._espeak.espeak_Info.restype = ctypes.c_char_p
        self._espeak.espeak_TextToPhonemes.restype = ctypes.c_char_p
        self._espeak.espeak_ListVoices.restype = ctypes.POINTER(ctypes.POINTER(_Voice))
        # The processor time at which the current clause began, or None between calls.
        self.began: float | None = None

    def answer(self, method: str, *arguments: object) -> dict[str, object]:
        if not self._has_data:
            cure = "It needs a path under 160 characters: install voxkiln in a shorter one."
            return {"error": f"eSpeak NG cannot load its data from {self._data}. {cure}"}
        self.began = time.process_time()
        try:
            return {"result": getattr(self, method)(*arguments)}
        except LookupError as error:
            return {"error": str(error)}
        finally:
            self.began = None

    def version(self) -> str:
        return str(self._espeak.espeak_Info(None).decode())

    def voices(self) -> list[tuple[int, str, str]]:
        """The priority, the language code and the voice's name, for each language of each voice."""
        ranked, listing = [], self._espeak.espeak_ListVoices(None)
        for pointer in takewhile(bool, (listing[index] for index in count())):
            name = pointer.contents.identifier.decode().replace("\\", "/").rpartition("/")[2].lower()
            ranked.append((0, name, name))
            # A run of (priority byte, code, NUL), ended by a zero priority.
            address = pointer.contents.languages
            while entry := ctypes.string_at(address):
                ranked.append((entry[0], entry[1:].decode().lower(), name))
                address += len(entry) + 1
        return ranked

    def translate(self, voice: str, texts: list[str], modes: list[int]) -> list[list[tuple[str, str]]]:
        """For each mode, the text and the phonemes of every clause."""
        self._select(voice)
        return [[clause for text in texts for clause in self._clauses(text.encode(), mode)] for mode in modes]

    def printed(self, voice: str, texts: list[str]) -> list[str]:
        """The lines of IPA that eSpeak prints while it speaks."""
        lines: list[str] = []

        def collect(line: bytes) -> int:
            self.began = time.process_time()
            lines.append(line.decode(errors="ignore"))
            return 0

        self._select(voice)
        self._espeak.espeak_SetSynthCallback(_IGNORE_AUDIO)
        self._espeak.espeak_SetPhonemeTrace(_IPA, None)
        listen = _ON_PHONEMES(collect)
        self._espeak.espeak_SetPhonemeCallback(listen)
        for source in map(str.encode, texts):
            self._espeak.espeak_Synth(source, ctypes.c_size_t(len(source) + 1), 0, _BY_CHARACTER, 0, _UTF8, None, None)
        self._espeak.espeak_SetPhonemeCallback(None)
        return lines

    def _clauses(self, source: bytes, mode: int) -> list[tuple[str, str]]:
        buffer = ctypes.create_string_buffer(source)
        cursor = ctypes.c_void_p(ctypes.addressof(buffer))
        found, start = [], 0
        while cursor.value:
            self.began = time.process_time()
            phonemes = self._espeak.espeak_TextToPhonemes(ctypes.byref(cursor), _UTF8, mode) or b""
            end = len(source)
            if cursor.value:
                # eSpeak has read one character of the next clause.
                end = max(start, min(end, cursor.value - ctypes.addressof(buffer)) - 1)
                while end > start and source[end] & 0xC0 == 0x80:
                    end -= 1
            found.append((source[start:end].decode(), phonemes.decode(errors="ignore")))
            start = end
        return found

    def _select(self, voice: str) -> None:
        # Selecting a voice reads its dictionary from disk, so skip it when nothing changes.
        if voice != self._selected:
            self._selected = ""
            if self._espeak.espeak_SetVoiceByName(voice.encode()) != 0:
                raise LookupError(f"eSpeak NG cannot load its voice {voice}. Reinstall espeakng-loader.")
            self._selected = voice


def _exit_when_stuck(library: Library) -> None:
    while True:
        time.sleep(1)
        if (began := library.began) is not None and time.process_time() - began > MOST_SECONDS_FOR_A_CLAUSE:
            os._exit(1)


def _answer_calls(path: str, data: str) -> None:
    # Ctrl-C reaches this process too, and a server that is stopping still has requests to finish.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Whatever eSpeak prints must stay out of the answers.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    library = Library(path, data)
    _thread.start_new_thread(_exit_when_stuck, (library,))
    for line in sys.stdin.buffer:
        answers.write(json.dumps(library.answer(*json.loads(line))).encode() + b"\n")
        answers.flush()


if __name__ == "__main__":
    _answer_calls(*sys.argv[1:])
