"""The `phoonnx` extra, against phoonnx itself and the OpenVoiceOS plugin."""

import json
import re
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from tests.support import ROOT
from tests.support.phoonnx import MIRANDESE
from tests.support.vits import QUICK, write_corpus
from voxkiln.runtime import load
from voxkiln.runtime.audio.files import read_audio
from voxkiln.runtime.audio.measures import snr_db
from voxkiln.runtime.engines.vits.engine import graph_inputs
from voxkiln.runtime.engines.vits.voice import read_voice
from voxkiln.runtime.targets.cpu import Cpu

pytestmark = pytest.mark.real
NO_NOISE = ("noise_scale=0", "noise_w=0", "sentence_pause=0")


def test_a_mirandese_voice_trains_on_a_phonemizer_of_phoonnxs_and_says_the_same_there(phoonnx, voxkiln, tmp_path):
    corpus, bundle = write_corpus(tmp_path / "corpus", MIRANDESE), tmp_path / "out" / "bundle"
    words = (*QUICK, "language=mwl", "phonemizer=orthography2ipa", "trainer.max_steps=1", "until=export")
    phoonnx.voxkiln("build", "voice", f"data={corpus}", f"out={bundle.parent}", *words)
    assert "orthography2ipa (phoonnx 1." in json.loads((bundle / "manifest.json").read_text())["details"]["phonemizer"]
    phoonnx.voxkiln("say", bundle, "Buonos dies. Cumo stás?", *NO_NOISE, "loudness=model", "-o", tmp_path / "ours.wav")
    ((_, theirs),) = phoonnx.speak(bundle, "Buonos dies. Cumo stás?")
    assert np.abs(read_audio(tmp_path / "ours.wav")[0] - theirs).max() < 1e-4 < np.abs(theirs).max()
    voxkiln("say", bundle, "Si.", "-o", tmp_path / "a.wav").refused("voxkiln[phoonnx]")


def test_the_extra_adds_phonemizers_that_fit_and_voices(phoonnx, tiny_corpus):
    assert "mwl_phonemizer, orthography2ipa" in phoonnx.voxkiln("check", tiny_corpus, "language=mwl", code=2).stderr
    listed = json.loads(phoonnx.voxkiln("voices", "--lang", "eu", "--json").stdout)["voices"]
    assert {"eu_ES-antton-medium", "facebook/mms-tts-eus-Basque"} <= {voice["name"] for voice in listed}


MIMIC3 = {
    "audio": {"sample_rate": 16000},
    "phonemizer": "symbols",
    "text_language": "en",
    "phonemes": {"pad": "_", "blank": "_", "bos": "^", "eos": "$", "blank_between": "tokens", "auto_bos_eos": True},
}
COQUI = {
    "audio": {"sample_rate": 16000},
    "add_blank": True,
    "datasets": [{"language": "en"}],
    "characters": {
        "characters_class": "TTS.tts.models.vits.VitsCharacters",
        "pad": "_",
        "punctuations": "! ",
        "characters": "ab",
    },
}
MMS = {
    "config.json": {"model_type": "vits", "sampling_rate": 16000},
    "vocab.json": {"k": 0, "a": 5, "b": 7},
    "tokenizer_config.json": {"add_blank": True, "language": "eng", "pad_token": "k"},
}


@pytest.mark.parametrize(
    ("files", "ids"),
    [
        ({"config.json": MIMIC3, "phonemes.txt": "0 _\n1 ^\n2 $\n8 a\n9 b\n"}, [1, 0, 8, 0, 9, 0, 2]),
        ({"config.json": COQUI}, [5, 3, 5, 4, 5]),
        (MMS, [0, 5, 0, 7, 0]),
    ],
    ids=["mimic3", "coqui", "mms"],
)
def test_other_projects_voices_are_fed_in_their_own_way(phoonnx, tiny_voice, tmp_path, files, ids):
    """Stand-ins: our own tiny graph, beside files in each project's layout."""
    folder = tmp_path / "voice"
    folder.mkdir()
    (folder / "generator.onnx").symlink_to(tiny_voice / "model.onnx")
    for name, content in files.items():
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
    phoonnx.voxkiln("say", folder, "ab", *NO_NOISE, "loudness=model", "-o", tmp_path / "a.wav")
    expected = Cpu().open(tiny_voice / "model.onnx").run(graph_inputs(ids, (0, 1, 0), None))["output"].reshape(-1)
    spoken, rate = read_audio(tmp_path / "a.wav")
    assert rate == 16000 and np.abs(spoken - expected).max() < 1e-4 < np.abs(expected).max()


def test_an_export_speaks_in_the_openvoiceos_plugin_as_the_docs_set_it_up(phoonnx, tiny_voice, tmp_path, monkeypatch):
    docs = (ROOT / "docs" / "using-voices.md").read_text("utf-8")
    registration, settings = (re.search(rf"```{kind}\n(.*?)```", docs, re.DOTALL)[1] for kind in ("python", "json"))
    for name in ("XDG_CACHE_HOME", "HF_HUB_CACHE"):
        monkeypatch.setenv(name, str(tmp_path / "cache"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    conf = json.loads(settings)
    conf["tts"]["ovos-tts-plugin-phoonnx"] |= {"noise_scale": 0, "noise_w": 0}
    (tmp_path / "config" / "mycroft").mkdir(parents=True)
    (tmp_path / "config" / "mycroft" / "mycroft.conf").write_text(json.dumps(conf))

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tiny_voice)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            code = registration.replace("127.0.0.1:8123", f"127.0.0.1:{server.server_port}")
            subprocess.run([phoonnx.python, "-c", code], check=True)
        finally:
            server.shutdown()
    phoonnx.run("assistant", "Go on", tmp_path / "a.wav")
    spoken, rate = read_audio(tmp_path / "a.wav")
    expected = load(tiny_voice).speak("Go on", noise_scale=0, noise_w=0, normalise=False, loudness="model").samples
    assert rate == read_voice(tiny_voice / "model.onnx.json").sample_rate
    assert snr_db(expected / np.abs(expected).max(), spoken) > 40
