"""Voices without a manifest, and the catalogue. The hub here is a stand-in folder."""

import json
import shutil

import numpy as np
import onnx
import pytest

from voxkiln.runtime import hub, load
from voxkiln.runtime.audio.measures import snr_db
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.text import phoonnx

NAME = "en_US-tiny-low"


@pytest.fixture
def bare(tiny_voice, tmp_path):
    folder = tmp_path / "hub" / "en" / "en_US" / "tiny" / "low"
    folder.mkdir(parents=True)
    for suffix in (".onnx", ".onnx.json"):
        shutil.copy(tiny_voice / f"model{suffix}", folder / f"{NAME}{suffix}")
    return folder / f"{NAME}.onnx"


@pytest.fixture
def catalogue(bare, tmp_path, monkeypatch):
    def entry(code, name):
        return {"language": {"code": code, "name_english": name}, "quality": "low", "num_speakers": 1, "files": {}}

    def download(repo, names, **_):
        if not all((tmp_path / "hub" / name).exists() for name in names):
            raise InputError("Could not download it.")
        return hub.Snapshot(tmp_path / "hub")

    voices = {NAME: entry("en_US", "English"), "eu_ES-ane-low": entry("eu_ES", "Basque")}
    (tmp_path / "hub" / "voices.json").write_text(json.dumps(voices))
    monkeypatch.setattr(hub, "download", download)
    monkeypatch.setattr(phoonnx, "installed", lambda: False)


def test_a_bare_voice_speaks_like_its_bundle_however_it_is_named(tiny_voice, bare, catalogue):
    expected = load(tiny_voice).speak("Go on!", seed=1).samples
    for source in (bare, f"{bare}.json", bare.parent, NAME):
        with load(source, "cpu") as speaker:
            assert np.array_equal(speaker.speak("Go on!", seed=1).samples, expected)
            assert "not verified" in speaker.label


def with_another_slope(voice):
    """A graph with every layer that the plan names, and an activation that the plan does not know of."""
    model = onnx.load(voice)
    next(node for node in reversed(model.graph.node) if node.op_type == "LeakyRelu").attribute[0].f = 0.9
    onnx.save(model, voice)


@pytest.mark.parametrize(("change", "target"), [(lambda _: None, "native"), (with_another_slope, "cpu")])
def test_it_speaks_on_the_kernels_only_if_they_say_what_its_graph_says(bare, capsys, change, target):
    change(bare)
    expected = load(bare, "cpu").speak("Go on, then!", seed=1).samples
    for _ in range(2):
        capsys.readouterr()
        with load(bare) as speaker:
            assert speaker.target == target and snr_db(expected, speaker.speak("Go on, then!", seed=1).samples) > 80
    assert "once" not in capsys.readouterr().err


@pytest.mark.real
@pytest.mark.parametrize("name", ["en_US-ljspeech-medium", "en_GB-cori-high"])
def test_a_published_voice_speaks_on_the_kernels(name):
    with load(name) as fast, load(name, "cpu") as plain:
        expected, actual = (each.speak("The kiln is still warm.", seed=1).samples for each in (plain, fast))
        assert fast.target == "native" and snr_db(expected, actual) > 65


def test_eval_takes_a_bare_voice(voxkiln, bare, tmp_path):
    outcome = voxkiln("eval", bare, "whisper=null", "dnsmos=false", "distill_mos=false", "count=1", f"out={tmp_path}")
    assert "bare voice" in json.loads((tmp_path / "report.json").read_text())["results"][0]["label"], outcome.err


@pytest.mark.parametrize(
    ("config", "words"),
    [
        (None, ["needs the JSON"]),
        ("[]", ["not a voice description"]),
        ("{}", ["audio.sample_rate"]),
        ('{"sampling_rate": 16000}', ["voxkiln[phoonnx]"]),
        ('{"phoneme_id_map": {}}', ["lacks the key"]),
    ],
)
def test_a_bare_voice_that_cannot_be_used_is_refused(voxkiln, bare, catalogue, config, words):
    path = bare.with_name(f"{bare.name}.json")
    path.write_text(config) if config else path.unlink()
    voxkiln("say", bare, "Hi.", "-o", bare.with_name("a.wav")).refused(*words)


@pytest.mark.parametrize("language", ["eu", "eu_ES", "Basque"])
def test_voices_lists_by_language(voxkiln, catalogue, language):
    listed = json.loads(voxkiln("voices", "--lang", language, "--json").out)["voices"]
    assert [voice["name"] for voice in listed] == ["eu_ES-ane-low"]


def test_voices_downloads_and_refuses(voxkiln, catalogue, tmp_path):
    assert load(voxkiln("voices", NAME, "-o", tmp_path / "mine").out.strip()).sample_rate == 22050
    voxkiln("voices", "en_US-tinny-low").refused(f"Did you mean {NAME}")
    voxkiln("voices", "--lang", "mwl").refused("No public voice", "voxkiln[phoonnx]")
