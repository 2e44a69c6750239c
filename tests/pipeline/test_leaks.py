"""Nothing phones home, and nothing private gets into what is published."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

from tests.support import build
from tests.support import omnivoice as omnivoice_support
from tests.support.hub import contents
from tests.support.serve import serve_command
from tests.support.vits import QUICK, UNSCORED, write_corpus
from voxkiln.runtime import InputError

SWITCHES = ("ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY")


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A new user's, for the processes that a test starts."""
    for name in [*os.environ]:
        if name.startswith(("XDG_", "VOXKILN_CACHE", "HF_HOME", "MESA_SHADER", "CI", *SWITCHES)):
            monkeypatch.delenv(name)
    for name in ("HOME", "TMPDIR"):
        (tmp_path / name).mkdir()
        monkeypatch.setenv(name, str(tmp_path / name))
    return tmp_path / "HOME"


def run(*words):
    done = subprocess.run([sys.executable, "-m", "voxkiln.pipeline.cli", *map(str, words)], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


def strays(home):
    written = [*contents(home), *contents(home.parent / "TMPDIR")]
    return [name for name in written if not name.startswith((".cache/voxkiln/", ".cache/huggingface/"))]


def test_speaking_verifying_and_serving_leave_nothing_in_a_new_home(tiny_voice, home, tmp_path):
    run("verify", tiny_voice)
    run("say", tiny_voice, "Go on.", "-o", tmp_path / "a.wav")
    with serve_command(tmp_path / "log", tiny_voice) as server:
        assert server.speak().status == 200
    assert strays(home) == []


@pytest.mark.real
@pytest.mark.parametrize(
    "recipe",
    ["voice", "kokoro", *(pytest.param(name, marks=pytest.mark.acceptance) for name in ("supertonic", "omnivoice"))],
)
def test_a_build_leaves_nothing_in_a_new_home_and_no_path_in_its_bundle(recipe, tiny_corpus, home, tmp_path):
    keys = {
        "voice": (f"data={tiny_corpus}", "trainer.max_steps=1", *QUICK),
        "kokoro": ("source=stand-in", "languages=en-us", "format=crispasr"),
        "supertonic": ("source=stand-in", "stand_in.width=16", "buckets=40", "calibration_utterances=1"),
        "omnivoice": ("source=stand-in",),
    }
    run("build", recipe, *keys[recipe], *UNSCORED, "eval.count=1", f"out={tmp_path / 'out'}")
    assert strays(home) == []
    published = [*contents(tmp_path / "out" / "bundle").values(), (tmp_path / "out" / "model-card.md").read_bytes()]
    for place in (tmp_path.parent.parent, sys.prefix):
        assert not any(str(place).encode() in content for content in published)


@pytest.mark.real
def test_chromium_leaves_nothing_in_a_new_home(request):
    bundle, home = omnivoice_support.bundle(precision="fp32"), request.getfixturevalue("home")
    run(
        "say",
        bundle,
        "Hi.",
        "steps=1",
        "--target",
        "chromium",
        "-o",
        home.parent / "a.wav",
    )
    assert strays(home) == []


@pytest.mark.parametrize(("chosen", "expected"), [({}, "1 True"), (dict.fromkeys(SWITCHES, "0"), "0 False")])
def test_telemetry_is_off_unless_the_user_has_chosen(home, chosen, expected):
    script = (
        "import os; from huggingface_hub import constants; import voxkiln.runtime; "
        "print(os.environ['ORT_DISABLE_TELEMETRY'], constants.HF_HUB_DISABLE_TELEMETRY)"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", script], env=os.environ | chosen, text=True).strip() == expected
    )


@pytest.mark.real
@pytest.mark.parametrize(
    ("language", "texts"),
    [
        ("en-us", ["Zelinski", "Okonkwo", "0171 55", "Zelinski!"]),
        ("cmn", ["张伟住在这", "李娜来了", "王芳好", "张伟好"]),
    ],
)
def test_a_bundle_and_its_card_hold_no_corpus_text_and_no_local_path(tmp_path, monkeypatch, language, texts):
    def unusable(_):
        raise InputError(f"{tmp_path}/weights.pt is not a UTMOS state dict.")

    monkeypatch.setattr("voxkiln.eval.scorers.utmos.locate", unusable)
    monkeypatch.delenv("VOXKILN_UTMOS")
    corpus = write_corpus(tmp_path / "Okonkwo", texts)
    bundle = build("voice", tmp_path / "out", f"data={corpus}", "trainer.max_steps=1", *QUICK, f"language={language}")
    card = (tmp_path / "out" / "model-card.md").read_text().replace("\\", "")
    assert "UTMOS not measured" in card and str(tmp_path) in (tmp_path / "out" / "report.json").read_text()
    published = card + "".join((bundle / name).read_text() for name in ("manifest.json", "model.onnx.json"))
    for secret in (str(tmp_path), "Zelinski", "Okonkwo", "0171", "张伟", "李娜"):
        assert secret not in published
    assert len(json.loads((bundle / "manifest.json").read_text())["details"]["text_probes"]) > 3


def test_the_card_of_an_evaluation_quotes_no_sentence_and_no_path(voxkiln, tiny_voice, tmp_path, monkeypatch):
    monkeypatch.setattr("voxkiln.eval.utterances.np.load", lambda _: np.zeros(9000, np.float32))
    (tmp_path / "mine.txt").write_text("Ring Okonkwo.")
    outcome = voxkiln("eval", tiny_voice, f"sentences={tmp_path / 'mine.txt'}", f"out={tmp_path}", *UNSCORED)
    card = (tmp_path / "model-card.md").read_text().replace("\\", "")
    assert outcome.code == 1 and "is audible" in card
    assert "Okonkwo" not in card and str(tiny_voice.parent) not in card


def test_a_server_on_loopback_answers_only_to_its_own_names(tiny_voice, tmp_path):
    with serve_command(tmp_path / "log", tiny_voice, "--allow-host", "tts.example.org") as server:
        for host in ("localhost:8000", "127.0.0.1", "[::1]:80", "app.localhost", "TTS.example.org:443"):
            assert server.ask("/v1/models", headers={"Host": host}).status == 200
        for host in ("evil.example", "localhost.evil.example", "127.0.0.1.evil.example:8000", "[", ""):
            for route in ("/health", "/webui"):
                assert "--allow-host" in server.ask(route, headers={"Host": host}).refused(403, None)
