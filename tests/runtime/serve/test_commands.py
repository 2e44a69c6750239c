"""`voxkiln serve` and `voxkiln say --url`."""

import shutil
import socket
import sys

import numpy as np
import pytest
import soundfile

from tests.support import damaged_copy
from tests.support.serve import scripted, serve_command
from voxkiln.pipeline.commands.serve import listings
from voxkiln.runtime import InputError
from voxkiln.runtime.serve.models import Listing, opened


def test_the_command_serves_on_loopback_without_torch_and_stops_cleanly(voxkiln, tiny_voice, tmp_path, monkeypatch):
    monkeypatch.setenv("VOXKILN_API_KEY", "sesame")
    log, words = tmp_path / "log", ("Go on! No way.", "noise_w=0", "--seed", 2, "--speed", 0.5)
    with serve_command(log, tiny_voice, python=(sys.executable, "-X", "importtime")) as server:
        assert server.url.startswith("http://127.0.0.1:")
        assert voxkiln("say", tiny_voice, *words, "-o", tmp_path / "there.wav", "--url", f"{server.url}/v1/").code == 0
        voxkiln("say", "tts-1", "Hi", "-o", tmp_path / "no.wav", "--url", server.url, "--voice", "x").refused("voice")
        monkeypatch.delenv("VOXKILN_API_KEY")
        voxkiln("say", tiny_voice, "Hi", "-o", tmp_path / "no.wav", "--url", server.url).refused("VOXKILN_API_KEY")
    assert server.process.returncode == 0 and '"POST /v1/audio/speech HTTP/1.1" 200' in log.read_text()
    imported = {line.split("|")[-1].strip() for line in log.read_text().splitlines()}
    assert "fastapi" in imported and not imported & {"torch", "hydra"}
    voxkiln("say", tiny_voice, *words, "-o", tmp_path / "here.wav")
    there, here = (soundfile.read(tmp_path / name)[0] for name in ("there.wav", "here.wav"))
    np.testing.assert_allclose(there, here, atol=2e-4)


def test_say_writes_nothing_unless_it_got_everything(voxkiln, tmp_path):
    def say(text, url):
        return voxkiln("say", "one", text, "-o", tmp_path / "a.wav", "--url", url)

    with scripted() as (server, _), socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        say("one", f"127.0.0.1:{deaf.getsockname()[1]}").refused("voxkiln serve")
        say("one broken", server.url).refused("stopped before the end")
        say("one", "ftp://127.0.0.1").refused("--url")
        assert list(tmp_path.iterdir()) == []
        assert "2.0 s from one (stand-in" in say("one two", server.url).err


def test_names_and_targets():
    found = listings(["out/ann/bundle", "big=out/omni", "voices/en_US-x-low.onnx"], ["big:webgpu,encoder=cpu", "cpu"])
    assert [(each.name, each.target) for each in found] == [
        ("ann", "cpu"),
        ("big", "webgpu,encoder=cpu"),
        ("en_US-x-low", "cpu"),
    ]


def test_only_models_on_an_accelerator_share_its_worker(supertonic_adopted, supertonic_dynamic, fake_axengine):
    wanted = [
        Listing("card", supertonic_adopted, "axera"),
        Listing("part", supertonic_adopted, "cpu,vocoder=axera"),
        Listing("host", supertonic_dynamic),
    ]
    with opened(wanted, {}, 1) as (card, part, host):
        assert card.worker is part.worker is not host.worker
        graph = host.speaker.engine.placement.open("vocoder", supertonic_dynamic / "onnx" / "vocoder.onnx")
        assert graph.session.get_providers() == ["CPUExecutionProvider"]


def test_what_stops_the_start_is_named(voxkiln, tiny_voice, recordings, tmp_path, monkeypatch):
    monkeypatch.setattr("voxkiln.pipeline.commands.serve.server_for", lambda _: pytest.fail("it started"))

    def serve(*words):
        return voxkiln("serve", "--port", 0, *words)

    serve(tiny_voice, tiny_voice).refused("NAME=")
    serve(tiny_voice, "--target", "other:cpu").refused("other")
    serve(tiny_voice, "--voices", recordings).refused("clone")
    serve(tiny_voice, "--voices", tmp_path).refused("no recording")
    twice = shutil.copytree(recordings, tmp_path / "twice")
    shutil.copyfile(twice / "Ann Lee.wav", twice / "Ann Lee.MP3")
    serve(tiny_voice, "--voices", twice).refused("Ann Lee.MP3", "Rename")
    serve(damaged_copy(tiny_voice, tmp_path, lambda copy: (copy / "model.onnx").write_text("no"))).refused("model.onnx")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        serve(tiny_voice, "--port", taken.getsockname()[1]).refused("--port")
    with pytest.raises(SystemExit):
        serve(tiny_voice, "--rate-limit", 0)


def test_a_damaged_gguf_bundle_stops_the_start_too(kokoro_stand_in, tmp_path):
    copy = damaged_copy(kokoro_stand_in(), tmp_path, lambda copy: (copy / "graph.onnx").write_text("no"))
    with pytest.raises(InputError, match=r"graph\.onnx"), opened([Listing("kokoro", copy)], {}, 1):
        pass
