"""Kokoro at full size. Each test prints the figures that docs/kokoro.md quotes."""

import os
import random
import subprocess
import sys
import time

import numpy as np
import pytest
import soundfile

from tests.support.kokoro import LANGUAGES, REPO, sentences, verify
from voxkiln.export.kokoro import published_onnx
from voxkiln.export.kokoro.probes import record_probe
from voxkiln.runtime import hub, load
from voxkiln.runtime.audio.measures import log_mel_distance_db
from voxkiln.runtime.bundle.onnx_file import read_onnx
from voxkiln.runtime.engines.kokoro.package import SAMPLE_RATE, graph_inputs
from voxkiln.runtime.storage import read_json
from voxkiln.runtime.targets.cpu import Cpu
from voxkiln.runtime.verification.durations import DURATIONS

pytestmark = pytest.mark.acceptance
PRECISIONS = ["q8_0", "bf16"]


@pytest.fixture
def kokoro(kokoro_build):
    return lambda format, precision: kokoro_build("npm_voices=true", f"format={format}", f"precision={precision}")


def run_measured(*words, text=""):
    """Wall seconds and peak gigabytes of the command line, in a process of its own."""
    started = time.monotonic()
    process = subprocess.Popen([sys.executable, "-m", "voxkiln.pipeline.cli", *words], stdin=subprocess.PIPE)
    with process.stdin:
        process.stdin.write(text.encode())
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.monotonic() - started, usage.ru_maxrss * 1024 / 1e9


def word_error_rates(voxkiln, out, *words):
    assert voxkiln("eval", *words, f"out={out}").code == 0
    return [result["wer"] for result in read_json(out / "report.json")["results"]]


def long_text(words):
    """Sentences of one to four clauses, after one of twenty that has to be split."""
    chance, clauses = random.Random(0), [sentence[:-1] for sentence in sentences("en")]
    text = ", and ".join(chance.sample(clauses, len(clauses))) + "."
    while len(text.split()) < words:
        text += " " + ", and ".join(chance.sample(clauses, chance.randint(1, 4))) + "."
    return text


def test_writing_and_opening_are_quick(tmp_path):
    keys = ["build", "kokoro", "npm_voices=true", f"out={tmp_path}"]
    run_measured(*keys, "until=read")
    seconds, gigabytes = run_measured(*keys, "until=export")
    started = time.monotonic()
    with load(tmp_path) as speaker:
        assert len([speaker.engine.package.styles(voice) for voice in speaker.voices]) == 54
        # As far as a speaker that is ready: weights dequantised and the graph loaded.
        assert speaker.engine.weights
        assert speaker.engine.chain
    opening = time.monotonic() - started
    print(f"written in {seconds:.1f} s and {gigabytes:.2f} GB; opened in {opening:.2f} s")
    assert seconds < 60
    assert gigabytes < 3
    assert opening < 3


def test_both_precisions_are_understood_as_well_as_the_float_model(voxkiln, kokoro, tmp_path):
    bundles = [kokoro("onnx", "fp32"), *(kokoro("audiocpp", precision) for precision in PRECISIONS)]
    floating, *rounded = word_error_rates(voxkiln, tmp_path, *bundles)
    print(f"WER: float {floating:.2%}, Q8_0 {rounded[0]:.2%}, BF16 {rounded[1]:.2%}")
    assert max(abs(rate - floating) for rate in rounded) <= 0.01


def test_both_precisions_are_near_the_published_graph_on_twenty_sentences(kokoro):
    model = hub.download(REPO, ["onnx/model.onnx"], cure="").folder / "onnx" / "model.onnx"
    published = Cpu().open(published_onnx.with_durations_output(read_onnx(model)))
    engines = [load(kokoro("audiocpp", precision)).engine for precision in PRECISIONS]
    styles, vocabulary = engines[0].package.styles("af_heart"), engines[0].package.vocabulary
    distances = []
    for text in sentences("en"):
        probe = record_probe("", text, "af_heart", styles, vocabulary, published.run)
        inputs = graph_inputs(probe.inputs["ids"].tolist(), styles) | {DURATIONS: probe.outputs[DURATIONS]}
        takes = (engine.run(inputs)["waveform"][0] for engine in engines)
        distances.append([log_mel_distance_db(probe.outputs["waveform"], take, SAMPLE_RATE) for take in takes])
    print(f"log-mel dB of {PRECISIONS}: mean {np.mean(distances, axis=0)}, worst {np.max(distances, axis=0)}")
    assert len(distances) == 20
    assert np.max(distances) <= 0.8


@pytest.mark.parametrize("precision", PRECISIONS)
def test_nine_languages_are_near_the_published_graph(voxkiln, kokoro, precision):
    values = {check["name"]: check["value"] for check in verify(voxkiln, kokoro("audiocpp", precision))[2]}
    distances = {language: round(values[f"{language} log-mel"], 3) for language in LANGUAGES}
    print(precision, distances)
    assert max(distances.values()) <= 1


@pytest.mark.parametrize("precision", PRECISIONS)
def test_ggml_is_understood_and_verifies(voxkiln, kokoro, tmp_path, precision):
    bundle = kokoro("crispasr", precision)
    (rate,) = word_error_rates(voxkiln, tmp_path, bundle, "eval.target=ggml", "eval.count=5")
    print(f"{precision} on ggml: WER {rate:.2%}")
    assert rate < 0.05
    assert verify(voxkiln, bundle, "--target", "ggml")[1] == "verified on ggml"


def test_five_thousand_words_are_spoken_whole_in_steady_memory(kokoro_build, tmp_path):
    bundle, peaks, output = kokoro_build("npm_voices=true", "languages=en"), {}, tmp_path / "long.wav"
    for words in (300, 5000):
        _, peaks[words] = run_measured("say", bundle, "-", "-o", output, text=long_text(words))
    with load(bundle) as speaker:
        last = speaker.speak(long_text(5000).rsplit(". ", 1)[1]).samples
    minutes = soundfile.info(output).duration / 60
    print(f"{minutes:.1f} minutes; peak GB by words: {peaks}")
    np.testing.assert_allclose(soundfile.read(output, start=-len(last))[0], last, atol=1e-3)
    assert 150 < 5000 / minutes < 230
    assert peaks[5000] < 1.1 * peaks[300]
