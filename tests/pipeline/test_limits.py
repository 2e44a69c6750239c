"""Input past a stated limit is refused quickly, in a process whose memory and processor time are capped."""

import io
import json
import os
import resource
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import soundfile

from tests.conftest import Outcome
from tests.support import damaged_copy
from tests.support.vits import UNSCORED, tones, write_corpus

MOST_BYTES, MOST_CPU_SECONDS = 1 << 30, 15


def capped(*words):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
        resource.setrlimit(resource.RLIMIT_CPU, (MOST_CPU_SECONDS, MOST_CPU_SECONDS))

    command = [sys.executable, "-m", "voxkiln.pipeline.cli", *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=cap)
    return Outcome(done.returncode, done.stdout, done.stderr)


def multiplying_aliases(width=1500):
    levels = [("a", "x"), ("b", "*a"), ("c", "*b")]
    return "".join(f"{n}: &{n} {{{', '.join(f'k{i}: {item}' for i in range(width))}}}\n" for n, item in levels)


@pytest.mark.parametrize("text", ["a: " + "[" * 40_000, multiplying_aliases()], ids=["nesting", "aliases"])
def test_yaml(tmp_path, text):
    (tmp_path / "a.yaml").write_text(text)
    capped("build", "vits", f"experiment={tmp_path / 'a.yaml'}").refused("a.yaml", "the limit is")


def test_nested_json(tiny_voice, tmp_path):
    copy = shutil.copytree(tiny_voice, tmp_path / "copy")
    (copy / "manifest.json").write_text("[" * 100_000)
    capped("verify", copy).refused("manifest.json", "32 levels")


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"inference": {"length_scale": 100_000}}, "length_scale"),
        ({"inference": {"noise_scale": float("nan")}}, "noise_scale"),
        ({"audio": {"sample_rate": 10**10}}, "sample_rate"),
        ({"padding": " " * 9_000_000}, "limit is 8 MB"),
    ],
    ids=["length", "noise", "rate", "size"],
)
def test_a_voices_json(tiny_voice, tmp_path, change, why):
    shutil.copyfile(tiny_voice / "model.onnx", tmp_path / "a.onnx")
    (tmp_path / "a.onnx.json").write_text(json.dumps(json.loads((tiny_voice / "model.onnx.json").read_text()) | change))
    capped("say", tmp_path / "a.onnx", "Go on. Go on.", "-o", tmp_path / "a.wav").refused("a.onnx.json", why)


def test_the_declared_size_of_a_probe(tiny_voice, tmp_path):
    def declare(copy):
        header = io.BytesIO()
        np.lib.format.write_array_header_1_0(header, {"descr": "<f4", "fortran_order": False, "shape": (10**10,)})
        with zipfile.ZipFile(copy / "probes" / "model" / "short.npz", "w") as archive:
            archive.writestr("out.output.npy", header.getvalue())

    outcome = capped("verify", damaged_copy(tiny_voice, tmp_path, declare))
    assert outcome.code == 1 and "the limit is 256 MB" in outcome.out


def test_a_clips_decoded_size(tmp_path):
    corpus = write_corpus(tmp_path, ["One.", "Two."])
    (corpus / "wavs" / "c0.wav").unlink()
    with soundfile.SoundFile(corpus / "wavs" / "c0.flac", "w", 640_000, 8) as file:
        for _ in range(40):
            file.write(np.zeros((640_000, 8), np.int16))
    (rejected,) = json.loads(capped("check", corpus, "--json").out)["rejected"]
    assert "70,000,000 samples" in rejected["reason"]


def test_a_clip_given_to_eval(tmp_path):
    corpus = write_corpus(tmp_path / "corpus", ["One."])
    soundfile.write(corpus / "wavs" / "c0.wav", np.tile(tones(0), 600), 22050)
    capped("eval", corpus, "language=en", f"out={tmp_path}", *UNSCORED).refused("c0.wav", "limit is 180")


@pytest.mark.parametrize(("rows", "size", "why"), [(1, 192_000_000, "100 MB"), (8_000_000, None, "500,000 lines")])
def test_a_metadata_file(tmp_path, rows, size, why):
    (tmp_path / "metadata.csv").write_text("a|b\n" * rows)
    os.truncate(tmp_path / "metadata.csv", size or 4 * rows)
    capped("check", tmp_path).refused("metadata.csv", why)


def test_each_unusable_place_names_its_cure(voxkiln, tiny_voice, tiny_corpus, tmp_path, monkeypatch):
    (file := tmp_path / "file").touch()
    odd = shutil.copytree(tiny_voice, tmp_path / os.fsdecode(b"caf\xe9"))
    for words in (("build", "vits", f"source={tiny_voice}"), ("eval", tiny_voice), ("check", tiny_corpus)):
        voxkiln(*words, f"out={file}").refused("is a file", "another out=")
        voxkiln(*words, f"out={odd}2").refused("caf\\xe9", "rename it")
    monkeypatch.chdir(odd)
    voxkiln("build", "vits", "source=model.onnx", f"out={tmp_path}").refused("caf\\xe9", "rename it")
    # Permissions do not bind root, but nobody can make a folder inside a file.
    monkeypatch.setenv("VOXKILN_CACHE", str(file / "cache"))
    for words in (("build", "vits", f"source={tiny_voice}"), ("check", tiny_corpus)):
        voxkiln(*words, f"out={tmp_path / 'out'}").refused("VOXKILN_CACHE")
