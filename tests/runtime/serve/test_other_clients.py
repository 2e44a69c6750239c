"""The server as Chromium and Schemathesis find it, and with real voices."""

import subprocess
import sys

import pytest

from tests.support.kokoro import REAL_KOKORO
from tests.support.serve import FORMATS, decoded, likeness, serve_command, serving
from voxkiln.runtime.serve.limits import Limits

pytestmark = pytest.mark.real


def test_the_openai_client_gets_real_speech_in_every_format(ljspeech_voice, tmp_path):
    with serve_command(tmp_path / "log", f"vits={ljspeech_voice}") as server:
        check_formats(server, "vits", FORMATS)


@REAL_KOKORO
@pytest.mark.parametrize("formats", [["mp3"], pytest.param(FORMATS, marks=pytest.mark.acceptance)], ids=["mp3", "all"])
def test_the_openai_client_gets_real_speech_from_ggml(kokoro_build, tmp_path, formats):
    kokoro = kokoro_build("npm_voices=true", "format=crispasr", "languages=en-gb")
    with serve_command(tmp_path / "log", f"kokoro={kokoro}") as server:
        check_formats(server, "kokoro", formats)


def check_formats(server, model, formats):
    speech, order = server.openai().audio.speech, {"model": model, "voice": "alloy", "input": "Warm kilns."}
    expected = decoded(server.speak(order["input"], model=model, seed=1).content, "wav")
    for format in formats:
        whole = speech.create(**order, response_format=format, extra_body={"seed": 1, "stream": False}).content
        with speech.with_streaming_response.create(
            **order, response_format=format, stream_format="audio", extra_body={"seed": 1}
        ) as reply:
            streamed = b"".join(reply.iter_bytes())
        for content in (whole, streamed):
            assert likeness(*decoded(content, format), *expected) > 0.97, (model, format)


def test_schemathesis_finds_no_fault(models, tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    with serving(list(models.values()), Limits(characters=200), key="sesame") as server:
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json", "--seed", "1"]
        flags = ["--checks", checks, "--max-examples", "60", "--header", "Authorization: Bearer sesame"]
        run = subprocess.run([*command, *flags], cwd=tmp_path, capture_output=True, text=True, timeout=600)
    print(run.stdout)
    assert run.returncode == 0 and "Tested: 10" in run.stdout, run.stderr
