"""What chat clients and web apps expect."""

import signal
import threading
import time
from contextlib import suppress

import numpy as np
import pytest

from tests.support.serve import SPEECH, serve_command, serving, until
from voxkiln.runtime.engines import VoiceFacts
from voxkiln.runtime.engines.kokoro.reader import KokoroReader
from voxkiln.runtime.serve.encoding import FORMATS, Encoder
from voxkiln.runtime.serve.hosts import origin_of
from voxkiln.runtime.serve.openai_voices import OPENAI_VOICES, voice_for
from voxkiln.runtime.serve.server import SECONDS_TO_FINISH
from voxkiln.runtime.text.kokoro.languages import PUBLISHED_VOICES

KOKORO = {voice: KokoroReader.about(None, voice) for voice in PUBLISHED_VOICES}


def test_openais_names_get_distinct_fitting_voices():
    chosen = {name: voice_for(name, KOKORO, None) for name in OPENAI_VOICES}
    assert len(set(chosen.values())) == 13 and {voice[0] for voice in chosen.values()} == {"a", "b"}
    assert [chosen[name] for name in ("alloy", "onyx", "fable", "shimmer")] == [
        "af_alloy",
        "am_onyx",
        "bm_fable",
        "af_heart",
    ]
    assert [voice_for("onyx", KOKORO, code)[:2] for code in ("ja", "en_GB", "es-MX")] == ["jm", "bm", "em"]
    assert voice_for("onyx", KOKORO, "fr") is voice_for("onyx", {"p225": VoiceFacts("p225", "en")}, None) is None


def test_the_server_uses_them(server):
    takes = {name: server.speak(model="super", voice=name, seed=0).content for name in ("alloy", "nova", "onyx", "M2")}
    assert takes["alloy"] != takes["nova"] != takes["onyx"] == takes["M2"]


def test_public_lists_open_the_lists_alone(models):
    lists, rest = ("models", "audio/models", "audio/voices"), ("models/tiny", "audio/features", "audio/languages")
    with serving([models["tiny"]], key="sesame", public_lists=True) as server:
        assert [server.ask(f"/v1/{route}").status for route in (*lists, *rest)] == [200] * 3 + [401] * 3
        assert server.speak().status == 401 and server.ask("/health").json() == {"ok": True}


def test_an_origin_is_written_as_browsers_write_it(voxkiln):
    assert [origin_of(url) for url in ("HTTPS://App.example.com:443/chat/", "http://localhost:5173")] == [
        "https://app.example.com",
        "http://localhost:5173",
    ]
    for url in ("*", "app.example.com", "https://*.example.com", "null"):
        voxkiln("serve", "absent", "--allow-origin", url).refused("--allow-origin")


@pytest.mark.parametrize("format", ["mp3", "opus", "aac"])
def test_an_encoder_can_be_closed_while_it_works(format):
    encoder, noise = (
        Encoder(FORMATS[format], 24000, streaming=True),
        np.random.default_rng(0).random(480_000, np.float32),
    )
    thread = threading.Thread(target=encoder.add, args=(noise,))
    thread.start()
    time.sleep(0.01)
    encoder.close()
    thread.join()
    encoder.finish()
    assert encoder.add(noise) == b""


@pytest.mark.parametrize(
    "attempt", [pytest.param(n, marks=pytest.mark.acceptance if n else pytest.mark.real) for n in range(21)]
)
def test_sigterm_under_load_ends_it_cleanly(ljspeech_voice, tmp_path, attempt):
    def ask(format):
        with suppress(Exception):
            server.ask(SPEECH, {"input": "The kiln is warm, and the clay is dry. " * 100, "response_format": format})

    with serve_command(tmp_path / "log", ljspeech_voice) as server:
        formats = [[*FORMATS][(attempt + n) % len(FORMATS)] for n in range(12)]
        clients = [threading.Thread(target=ask, args=(format,)) for format in formats]
        for client in clients:
            client.start()
        until(lambda: server.requests() > 10)
        time.sleep(attempt / 20)
        began = time.monotonic()
        server.process.send_signal(signal.SIGTERM)
        assert server.process.wait(SECONDS_TO_FINISH + 5) == 0
        assert time.monotonic() - began > SECONDS_TO_FINISH, "the work ended by itself, so this shows nothing"
    assert "Traceback" not in (tmp_path / "log").read_text()
