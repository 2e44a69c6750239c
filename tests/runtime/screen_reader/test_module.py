"""What the module says for each message, and its side of the protocol against a scripted server."""

import os
import threading
from contextlib import nullcontext
from functools import partial

import pytest

from tests.support.serve import ScriptedSpeaker, until
from voxkiln.runtime import load
from voxkiln.runtime.screen_reader import module
from voxkiln.runtime.screen_reader.messages import arguments_for, can_read, ssml_for


@pytest.mark.parametrize(
    ("command", "text", "settings", "words"),
    [
        ("CHAR", "w", {}, "W."),
        ("CHAR", "a", {}, "A-."),
        ("CHAR", "B", {"cap_let_recogn": "spell"}, "capital B."),
        ("CHAR", "я", {}, "cyrillic small letter ya."),
        ("KEY", "shift__", {}, "shift, low line."),
        ("CHAR", "space", {}, "space."),
        ("CHAR", "<", {}, "less-than sign."),
        ("KEY", "control_kp-enter", {}, "control, keypad, enter."),
        ("KEY", "shift_-", {}, "shift, hyphen-minus."),
        ("SPEAK", "<speak>,</speak>", {}, "comma."),
        ("SPEAK", "<speak>Go</speak>", {"spelling_mode": "on"}, "G, O."),
        ("SPEAK", "<speak>Go\x1b on <b></speak>", {}, "Go on."),
    ],
)
def test_letters_signs_and_keys_are_said_by_name(tiny_voice, command, text, settings, words):
    with load(tiny_voice) as speaker:
        ssml = ssml_for(command, text, settings, partial(can_read, speaker, "default"))
        assert [line.words for line in speaker.read(ssml)] == [words]


def test_the_voice_follows_the_clients_choice_or_its_language(kokoro_stand_in):
    with load(kokoro_stand_in()) as speaker:
        spanish = next(voice for voice in speaker.voices if voice.startswith("e"))
        asked = ({"language": "es-ES"}, {"language": "en", "synthesis_voice": spanish}, {"language": "eu", "rate": "x"})
        assert [arguments_for(speaker, None, each)["voice"] for each in asked] == [spanish, spanish, speaker.voices[0]]


def test_a_stop_is_answered_while_the_model_is_still_busy(monkeypatch):
    speaker, (theirs, commands), (replies, ours) = ScriptedSpeaker(), os.pipe(), os.pipe()
    monkeypatch.setattr(module, "arguments_for", lambda *_: {"voice": "only"})
    with open(theirs, "rb") as reading, open(ours, "wb") as writing, open(replies, "rb") as lines:  # noqa: PTH123
        loaded = type("Loaded", (nullcontext,), {"stream": staticmethod(speaker.stream), "sample_rate": 24000})()
        (thread := threading.Thread(target=module.Module(reading, writing, None).run, args=(lambda: loaded,))).start()
        os.write(commands, b"INIT\nSPEAK\n<speak> wait never </speak>\n.\n")
        assert b"705 AUDIO\n" in lines
        (reader := threading.Thread(target=lambda: b"703 STOP\n" in lines)).start()
        until(lambda: "wait" in speaker.begun)
        os.write(commands, b"STOP\n")
        reader.join()
        speaker.go.release()
        os.write(commands, b"QUIT\n")
        thread.join()
        assert next(lines) == b"210 OK QUIT\n" and "never" not in speaker.begun
    os.close(commands)
