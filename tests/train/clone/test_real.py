"""A few steps of a clone with the real Kokoro and a real speaker, held to other people's programs."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch

from tests.support import ROOT, build
from tests.support.kokoro import REAL_KOKORO
from tests.support.speaker_models import campplus_file
from voxkiln.eval.scorers.whisper import Whisper
from voxkiln.eval.text.accuracy import word_errors
from voxkiln.export.kokoro.checkpoint import read_checkpoint
from voxkiln.runtime import load
from voxkiln.runtime.audio.measures import log_mel_distance_db
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.bundle.probes import read_probes
from voxkiln.runtime.engines.kokoro.package import GRAPH_GAIN
from voxkiln.train.kokoro.config import Config
from voxkiln.train.kokoro.model import Kokoro

pytestmark = [pytest.mark.real, REAL_KOKORO]


@pytest.fixture(scope="module")
def cloned(shared_data, module_path):
    """Of seven clips of LJ Speech, one of which has another clip's text."""
    corpus, source = module_path("corpus"), shared_data / "ljspeech-mini"
    rows = {line[6:10]: line.split("|") for line in (source / "metadata.csv").read_text().splitlines()}
    texts = {number: rows[number][-1] for number in ("0004", "0006", "0011", "0016", "0020", "0029")}
    texts["0028"] = rows["0026"][-1]
    for number in texts:
        shutil.copyfile(source / "wavs" / f"LJ001-{number}.wav", corpus / f"{number}.wav")
    (corpus / "metadata.csv").write_text("".join(f"{number}|{text}\n" for number, text in texts.items()))
    keys = f"data={corpus}", "language=en-us", "npm_voices=true", "clone.steps=12", "fast=false"
    scoring = "eval.whisper=null", "eval.dnsmos=false", "eval.distill_mos=false", "eval.count=2"
    return build("clone", module_path("clone"), *keys, *scoring, f"eval.speaker_model={campplus_file()}")


def test_real_weights_move_towards_the_speaker_and_still_say_the_words(cloned):
    report = json.loads((cloned.parent / "report.json").read_text())
    ours, start = (result["likeness"] for result in report["results"][:2])
    assert report["verdict"] == "verified on cpu" and (ours["model"], ours["flattered"]) == ("CAM++", False)
    assert ours["share"] > start["share"] + 0.15
    with load(cloned) as speaker:
        heard = Whisper("base").transcribe(speaker.speak(text := "The kiln is warm, and the bread is ready."), "en")
    assert word_errors(text, heard, "en").edits <= 1


def test_the_clip_with_a_wrong_text_is_left_out(cloned):
    # One of the other six is held out.
    assert Bundle.open(cloned).manifest.details["clones"]["af_clone"]["clips"] == 5


def test_our_torch_model_speaks_as_the_onnx_graph_and_as_the_makers_package(cloned, peer_python, tmp_path):
    fitted, probe = cloned.parent / "fitted", next(read_probes(Bundle.open(cloned), "model"))
    ids = torch.tensor([0, *probe.inputs["ids"], 0])
    style = torch.load(fitted / "voices/af_clone.pt", weights_only=True)[len(ids) - 3, 0]
    model = Kokoro.of(Config(), read_checkpoint(fitted / "model.pth"), torch.device("cpu"))
    ours, durations = (each.numpy() for each in model.speak(ids, model.context(ids), style))

    (packages,) = peer_python("kokoro-model", "--no-deps").parents[1].glob("lib/*/site-packages")
    command = [ROOT / "tests/peers/kokoro_model.py", fitted, "af_clone", str(ids.tolist()), tmp_path / "theirs.npz"]
    subprocess.run([sys.executable, *command], check=True, env=os.environ | {"PYTHONPATH": str(packages)})
    makers = np.load(tmp_path / "theirs.npz")
    assert durations.tolist() == probe.outputs["durations"].tolist() == makers["durations"].tolist()
    # The three differ in the noise of their excitation, so the limit is that of verifying any Kokoro bundle.
    assert log_mel_distance_db(probe.outputs["waveform"] / GRAPH_GAIN, ours, 24_000) < 1
    assert log_mel_distance_db(makers["audio"], ours, 24_000) < 1
