"""Real voices in their pages, and real Kokoro on WebGPU. About 20 minutes on two cores."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.export.page.test_page import prose, same_ids
from tests.export.page.test_words import LOAD, blank_page, same_words
from tests.support import ROOT, build
from tests.support.page import WEBGPU, spoken, visit
from voxkiln.eval.options import EvalOptions
from voxkiln.eval.scorers.suite import Scorers
from voxkiln.eval.text.accuracy import pooled_rate, word_errors
from voxkiln.runtime import load, verify

pytestmark = pytest.mark.acceptance
SENTENCES = (ROOT / "configs" / "sentences" / "en.txt").read_text().splitlines()
KOKORO = ("kokoro", "npm_voices=true", "languages=en-us")
BUILDS = {
    "vits": ("vits", "format=webgpu"),
    "kokoro": (*KOKORO, "format=webgpu"),
    "kokoro_fp16": (*KOKORO, "format=webgpu", "precision=fp16"),
    "kokoro_source": (*KOKORO, "format=onnx", "fast=false"),
}


@pytest.fixture
def built(tmp_path):
    """VOXKILN_TEST_PAGES names a folder with these builds, made already."""

    def bundle(name):
        out = Path(os.environ.get("VOXKILN_TEST_PAGES", tmp_path)) / name
        return out / "bundle" if out.is_dir() else build(BUILDS[name][0], out, *BUILDS[name][1:], "until=export")

    return bundle


def error_rate(texts, clips):
    scorers = Scorers(EvalOptions(whisper="base"))
    heard = scorers.heard_each(scorers.recogniser_for("en"), clips, "en")
    return pooled_rate(word_errors(meant, text, "en") for meant, text in zip(texts, heard, strict=True))


def in_python(bundle, texts, seed=0):
    with load(bundle) as speaker:
        return error_rate(texts, [speaker.speak(text, seed=seed) for text in texts])


def test_kokoro_in_fp16_is_small_and_faithful(built):
    half, source = built("kokoro_fp16"), built("kokoro_source")
    share = sum(path.stat().st_size for path in half.glob("*.onnx*")) / (source / "model.onnx").stat().st_size
    result = verify(half)
    distance = max(check.value for check in result.checks if check.target == "webgpu" and "log-mel" in check.name)
    print(f"{result.verdict}: {share:.1%} of the size, {distance:.2f} dB")
    assert result.verdict == "verified on webgpu" and share <= 0.55 and distance <= 0.5


def test_kokoro_in_fp16_keeps_its_words(built):
    """On the CPU, which has the fp16 weights but widens the arithmetic. A software adapter would take an hour."""
    rates = [in_python(built(name), SENTENCES) for name in ("kokoro_fp16", "kokoro_source")]
    print("WER {:.1%}, and the source {:.1%}".format(*rates))
    assert abs(rates[0] - rates[1]) <= 0.01


@pytest.mark.parametrize("name", ["vits", "kokoro"])
def test_the_page_speaks_as_well_as_python(built, shared_data, name):
    bundle, texts = built(name), ["Good morning.", *SENTENCES[:9]]
    with visit(bundle, WEBGPU) as page:
        clips = [spoken(page, texts[0])]
        assert page.locator("#runtime").inner_text() == "Runs on WebGPU, with fp32 weights and fp32 arithmetic."
    with visit(bundle, query="?provider=wasm") as page:
        clips += [spoken(page, text) for text in texts[1:]]
        assert page.locator("#runtime").inner_text() == "Runs on WebAssembly, with fp32 weights and fp32 arithmetic."
        same_ids(page, bundle, prose(shared_data))
    # VITS draws its own noise in the page, so it is compared with the range that Python's noise gives. Kokoro has none.
    in_the_page = error_rate(texts, clips)
    rates = [in_python(bundle, texts, seed) for seed in range(8 if name == "vits" else 1)]
    print(f"{name}: WER {in_the_page:.1%} in the page, and {min(rates):.1%} to {max(rates):.1%} in Python")
    assert in_the_page <= max(rates) + 0.02


def test_kokoro_in_parts_fits_a_strict_host_and_has_pythons_word_times(built):
    bundle = built("kokoro")
    assert max(path.stat().st_size for path in bundle.rglob("*")) <= 25 * 2**20
    assert verify(bundle, ["cpu"]).verdict == "not run on its target"
    with blank_page(bundle) as page, load(bundle) as speaker:
        page.evaluate(LOAD)
        words = same_words(page, speaker, "**It** cost $12.50, Ann.", 0.002)
    assert [word["text"] for word in words] == ["It", "cost", "$12.50", "Ann"]


def test_the_plain_install_has_wheels_for_aarch64(tmp_path):
    platforms = [f"--platform=manylinux_2_{minor}_aarch64" for minor in range(17, 37)]
    words = ["--only-binary=:all:", "--platform=manylinux2014_aarch64", *platforms, f"--dest={tmp_path}"]
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    subprocess.run([sys.executable, "-m", "pip", "download", "-q", *words, *needed], check=True)
    assert any("onnxruntime" in path.name and "aarch64" in path.name for path in tmp_path.iterdir())
