"""The routes, over a tiny voice and stand-ins of the other families."""

import base64
import io
import json
import wave

import numpy as np
import openai
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.omnivoice import WORDS
from tests.support.serve import FORMATS, SPEECH, decoded, likeness
from voxkiln.runtime.engines.omnivoice.codec import Codec

TEXT = "Go on! Is it so? No way."


def same(reply, speech):
    assert reply.status == 200, reply.content
    samples, rate = decoded(reply.content, "wav")
    return rate == speech.sample_rate and np.allclose(samples, speech.samples.clip(-1, 1), atol=1e-4)


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("format", FORMATS)
def test_the_openai_client_gets_the_speech_in_every_format(server, models, format, stream):
    extra = {"seed": 3, "stream": stream}
    with server.openai().audio.speech.with_streaming_response.create(
        model="tts-1", voice="alloy", input=TEXT, response_format=format, extra_body=extra
    ) as reply:
        samples, rate = decoded(b"".join(reply.iter_bytes()), format)
    assert ("content-length" in reply.headers) != stream
    speech = models["tiny"].speaker.speak(TEXT, seed=3)
    # Lossy codecs keep only the spectrum of the tiny voice's hiss.
    least = 0.5 if format in ("mp3", "opus", "aac") else 0.999
    assert likeness(samples, rate, speech.samples, speech.sample_rate) > least


def test_whole_files_state_their_length(server):
    whole = server.speak(TEXT, seed=1, stream=False).content
    with wave.open(io.BytesIO(whole)) as file:
        assert 4 + 2 * file.getnframes() == len(whole.partition(b"data")[2])
    flac = server.speak(TEXT, seed=1, response_format="flac").content
    assert np.array_equal(soundfile.read(io.BytesIO(flac))[0], decoded(whole, "wav")[0])


@pytest.mark.parametrize(
    ("fields", "is_whole"),
    [({}, True), ({"stream": True}, False), ({"stream": True, "settings": {"whole_sentences": True}}, True)],
)
def test_kokoro_starts_with_a_clause_only_for_a_client_that_asks_for_a_stream(server, models, fields, is_whole):
    text = "When it was dark, we all went home."
    reply = server.speak(text, model="koko", **fields)
    pieces = models["koko"].speaker.stream(text, whole_sentences=is_whole)
    expected = np.concatenate([piece.samples for piece in pieces])
    assert np.allclose(decoded(reply.content, "wav")[0], expected, atol=1e-4)


def test_events_carry_the_same_audio(server):
    reply = server.speak(TEXT, seed=1, response_format="opus", stream_format="sse")
    *deltas, done = (json.loads(line.removeprefix("data: ")) for line in reply.content.decode().split("\n\n")[:-1])
    assert reply.headers["content-type"] == "text/event-stream" and done["type"] == "speech.audio.done"
    audio = b"".join(base64.b64decode(delta["audio"]) for delta in deltas)
    assert len(deltas) > 1 and audio == server.speak(TEXT, seed=1, response_format="opus").content


@pytest.mark.parametrize(
    ("name", "fields", "arguments"),
    [
        ("tiny", {"settings": {"noise_w": 0}, "speed": 2}, {"noise_w": 0, "speed": 2}),
        ("koko", {"language": "es", "voice": "nova"}, {"language": "es"}),
        ("super", {"lang": "ko", "voice": {"id": "M1"}}, {"language": "ko", "voice": "M1"}),
        (
            "omni",
            {"num_step": 2, "guidance_scale": 1, "t_shift": 0.5, "instruct": "male", "ref_text": ""},
            {"steps": 2, "guidance": 1, "t_shift": 0.5, "instruct": "male"},
        ),
    ],
)
def test_each_family_gets_its_fields(server, models, name, fields, arguments):
    reply = server.speak(model=name, seed=5, of_another_server=True, **fields)
    assert same(reply, models[name].speaker.speak("Go on.", seed=5, **arguments))
    assert reply.headers["x-voxkiln-weights"] == ("real" if name == "tiny" else "stand-in")


def test_a_voice_or_a_family_picks_the_model(server, models):
    assert same(
        server.speak(model="tts-1-hd", voice="M1", seed=1), models["super"].speaker.speak("Go on.", voice="M1", seed=1)
    )
    assert server.ask("/v1/models/omnivoice").json()["id"] == "omni"


def test_a_recording_is_cloned_by_name_and_encoded_once(server, models, recordings, monkeypatch, tmp_path):
    monkeypatch.setenv("VOXKILN_CACHE", str(tmp_path))
    encode, calls = Codec.encode, []
    monkeypatch.setattr(Codec, "encode", lambda *given: calls.append(1) or encode(*given))
    fields = {"voice": "Ann Lee", "num_step": 2, "seed": 1}
    first, again, raw = (
        server.speak(**fields),
        server.speak(**fields, ref_text=WORDS),
        server.speak(**fields, denoise=False),
    )
    assert len(calls) == 1 and raw.status == 200 and first.content == again.content != raw.content
    assert same(first, models["omni"].speaker.speak("Go on.", voice=str(recordings / "Ann Lee.wav"), steps=2, seed=1))


def test_a_path_is_never_a_voice_or_a_setting(server, recordings, supertonic_dynamic):
    for voice in (recordings / "Ann Lee.wav", recordings / "Ann Lee", f"../{recordings.name}/Ann Lee", "Ann Lee.wav"):
        server.speak(model="omni", voice=str(voice)).refused(400, "voice", "invalid_voice")
    style = supertonic_dynamic / "voice_styles" / "F1.json"
    assert style.is_file()
    assert "Unknown" in server.speak(model="super", settings={"style": str(style)}).refused(400, "settings.style")


@pytest.mark.parametrize(
    ("fields", "param"),
    [
        *(
            ({"model": name, "input": text}, "input")
            for name in ("tiny", "koko", "super", "omni")
            for text in (" ", "?!")
        ),
        *(({"model": name, "language": "xx"}, "language") for name in ("tiny", "koko", "super", "omni")),
        ({"model": "koko", "lang": "it"}, "lang"),
        ({"lang": "en", "language": "de"}, "lang"),
        ({"input": None}, "input"),
        ({"input": "a" * 4097}, "input"),
        ({"input": "Go! " * 300, "settings": {"sentence_pause": 10}, "stream": False}, "input"),
        ({"voice": "nobody"}, "voice"),
        ({"voice": {"name": "x"}}, "voice"),
        ({"response_format": "wma"}, "response_format"),
        ({"speed": 5}, "speed"),
        ({"speed": float("nan")}, "speed"),
        ({"model": "super", "speed": 3}, "speed"),
        ({"seed": -1}, "seed"),
        ({"num_step": 4}, "num_step"),
        ({"model": "omni", "num_step": 0}, "num_step"),
        ({"model": "omni", "instruct": "angry"}, "instruct"),
        ({"model": "omni", "ref_text": "Words."}, "ref_text"),
        ({"settings": {"speed": 2}}, "settings.speed"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_bad_input_names_its_field(server, fields, param):
    server.speak(**fields).refused(400, param)


@pytest.mark.parametrize("body", [b"", b"{", b"[]", b"\xff\xfe{\0}\0", b'{"input": "\\ud800"}', b"[" * 5000])
def test_malformed_json_is_refused(server, body):
    server.ask(SPEECH, body).refused(400, None, "invalid_json")


def test_json_as_windows_saves_it_is_read(server):
    assert server.ask(SPEECH, b'\xef\xbb\xbf{"input": "Go on."}\r\n').headers["content-type"] == "audio/mpeg"


def test_the_openai_client_understands_errors_and_models(server):
    client = server.openai()
    assert [model.id for model in client.models.list()] == ["tiny", "koko", "super", "omni"]
    with pytest.raises(openai.NotFoundError, match="Did you mean tiny") as caught:
        client.audio.speech.create(model="tinny", voice="alloy", input="Hi")
    assert (caught.value.code, caught.value.param) == ("model_not_found", "model")
    server.ask("/v1/audio").refused(404, None, "not_found")
    server.ask(SPEECH).refused(405, None, "method_not_allowed")


def test_listings(server, recordings):
    assert "stand-in" in server.ask("/v1/audio/models").json()["models"][1]["name"]
    voices = server.ask("/v1/audio/voices?model=omni").json()["voices"]
    assert [(voice["id"], voice["cloned"]) for voice in voices] == [("auto", False), ("Ann Lee", True)]
    assert str(recordings) not in server.ask("/v1/audio/voices").content.decode()
    assert server.ask("/v1/audio/languages?model=koko").json()["languages"] == ["en-us", "es"]
    supertonic, omnivoice = (server.ask(f"/v1/audio/features?model={name}").json() for name in ("super", "omni"))
    assert "<laugh>" in supertonic["expression_tags"] and "[laughter]" in omnivoice["expression_tags"]
    assert omnivoice["cloning"] and not supertonic["cloning"] and supertonic["limits"]["speed"] == [0.7, 2]
    assert "steps" in supertonic["settings"] and "style" not in supertonic["settings"]


def test_ttsbot_gets_a_whole_wav_of_cleaned_chat(server):
    reply = server.ask("/tts", {"text": "ㅋㅋ https://example.com/a/very/long/address", "lang": "KR", "voice": "F1"})
    with wave.open(io.BytesIO(reply.content)) as file:
        assert float(reply.headers["x-tts-audio-s"]) == pytest.approx(file.getnframes() / 44100, abs=1e-3)
    assert reply.headers["x-tts-pieces"] == "1" and int(reply.headers["x-tts-gen-ms"]) > 0


@pytest.mark.parametrize(
    ("body", "status", "code"),
    [
        (b"{", 400, "bad_request"),
        ({"text": ["Hi"]}, 400, "bad_request"),
        ({}, 400, "empty_text"),
        ({"text": "<@123456789012345678>", "voice": "F1"}, 400, "empty_text"),
        ({"text": "Hi", "voice": "F9"}, 400, "unknown_voice"),
        ({"text": "你好", "lang": "zh", "voice": "F1"}, 422, "unsupported_language"),
        ({"text": "a" * 70000}, 413, "too_large"),
    ],
)
def test_ttsbot_gets_its_own_error_codes(server, body, status, code):
    reply = server.ask("/tts", body)
    assert (reply.status, reply.json()["error"]) == (status, code)


@given(st.sampled_from(["tiny", "koko", "super", "omni"]), st.text(max_size=12), st.sampled_from([0.25, 1, 2, 4]))
@settings(max_examples=30)
def test_any_text_gives_sound_or_a_refusal(server, name, text, speed):
    reply = server.speak(text, model=name, speed=speed, seed=0, stream=False, num_step=1 if name == "omni" else None)
    if reply.status == 200:
        assert np.abs(decoded(reply.content, "wav")[0]).max() > 5e-4
    else:
        assert reply.status == 400 and reply.json()["error"]["param"] in ("input", "speed")
