"""The `native` target, on bundles."""

import io
import json
import os
import resource
import shutil
import subprocess
import sys
from contextlib import redirect_stderr

import numpy as np
import onnx
import pytest
import torch
from torch.nn import functional

from tests.support import build, damaged_copy
from tests.support.vits import QUICK, TEXTS, write_corpus
from voxkiln.runtime import load, verify
from voxkiln.runtime.audio.measures import snr_db
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.native import preparing, running
from voxkiln.runtime.native.layer_plan import LAYER_PLAN, Conv
from voxkiln.runtime.storage import cache_folder
from voxkiln.runtime.targets.cpu import Cpu

TEXT = "The kiln is warm, and the clay is dry."


@pytest.fixture(scope="module")
def voice(module_path):
    """Tiny, with two speakers, and with the paired residual blocks of a high voice."""
    corpus = write_corpus(module_path("corpus"), [f"{'ab'[n % 2]}|{text}" for n, text in enumerate(TEXTS)])
    keys = (f"data={corpus}", "metadata.columns=id,speaker,text", "trainer.max_steps=1", "model.paired_resblocks=true")
    return build("voice", module_path("voice"), *QUICK, *keys, "fast=true", "until=export")


def said(bundle, target=None, **settings):
    with load(bundle, target) as speaker:
        return speaker.engine.placement.name, speaker.speak(TEXT, seed=1, **settings).samples


def is_verified_on_both(bundle):
    result = verify(bundle)
    return result.verdict == "verified on cpu" and result.ran_on("native")


def test_it_is_chosen_and_verified_and_says_what_cpu_says(voice):
    assert is_verified_on_both(voice)
    assert verify(voice, ["native"]).verdict == "verified on native"
    (chosen, first), (_, second) = said(voice, voice="a"), said(voice, voice="b")
    assert chosen == "native" and not np.array_equal(first[:1000], second[:1000])
    assert snr_db(said(voice, "cpu", voice="b")[1], second) > 80


def test_kokoro_is_too(kokoro_stand_in):
    assert is_verified_on_both(kokoro_stand_in("onnx"))


@pytest.mark.parametrize("precision", ["fp16", "int8"])
def test_a_smaller_voice_speaks_on_the_kernels_as_it_does_on_cpu(voice, tmp_path, precision):
    bundle = build(
        "vits", tmp_path, f"source={voice}", f"precision={precision}", "budget=3", "until=export", "sherpa_words=0"
    )
    chosen, samples = said(bundle)
    assert is_verified_on_both(bundle) and chosen == "native" and snr_db(said(bundle, "cpu")[1], samples) > 80
    # The release before could not read such weights for its kernels, so it has to refuse the bundle.
    assert Bundle.open(bundle).manifest.format_version == 4


@pytest.mark.parametrize("format", ["audiocpp", "crispasr"])
def test_a_gguf_speaks_on_the_kernels_but_is_not_verified_by_them(kokoro_stand_in, format):
    result, (chosen, samples) = verify(bundle := kokoro_stand_in(format), ["native"]), said(bundle)
    assert result.ran_on("native") and result.verdict == "not run on its target"
    assert chosen == "native" and snr_db(said(bundle, "cpu")[1], samples) > 60


@pytest.mark.real
def test_any_thread_count_gives_the_same_samples(ljspeech_voice, monkeypatch):
    takes = []
    for threads in "124":
        monkeypatch.setenv("VOXKILN_THREADS", threads)
        takes.append(said(ljspeech_voice)[1])
    assert all(np.array_equal(takes[0], take) for take in takes)


def test_a_bundle_without_the_record_speaks_on_cpu(tiny_voice, voxkiln, tmp_path):
    assert said(tiny_voice)[0] == "cpu"
    refused = voxkiln("say", tiny_voice, "Hi.", "-o", tmp_path / "a.wav", "--target", "native")
    assert refused.code == 3 and LAYER_PLAN in refused.err


def test_without_the_extension_it_speaks_on_cpu(voice, voxkiln, tmp_path, monkeypatch):
    monkeypatch.delattr("voxkiln.runtime.native._kernels", raising=False)
    monkeypatch.setitem(sys.modules, "voxkiln.runtime.native._kernels", None)
    assert (said(voice)[0], verify(voice).verdict) == ("cpu", "verified on cpu")
    refused = voxkiln("say", voice, "Hi.", "-o", tmp_path / "a.wav", "--target", "native")
    assert refused.code == 3 and "C extension" in refused.err


def test_a_wrong_layer_fails_on_native_alone(voice, tmp_path, monkeypatch):
    monkeypatch.setattr(running, "Operands", lambda *a, _=running.Operands: _(a[0], a[1], 0.5, *a[3:]))
    assert {check.target for check in verify(voice).checks if check.status == "failed"} == {"native"}


def test_a_record_that_does_not_fit_is_named(voice, voxkiln, tmp_path):
    def damage(copy):
        (copy / LAYER_PLAN).write_text((copy / LAYER_PLAN).read_text().replace("dec.conv_pre.weight", "absent"))

    outcome = voxkiln("say", damaged_copy(voice, tmp_path, damage), "Hi.", "-o", tmp_path / "a.wav")
    assert outcome.code and LAYER_PLAN in outcome.err and not (tmp_path / "a.wav").exists()


def test_the_cache_is_mended_or_done_without(voice, tmp_path, monkeypatch):
    monkeypatch.setenv("VOXKILN_CACHE", str(tmp_path / "cache"))
    expected = said(voice)[1]
    (arrays,) = cache_folder().glob("native/*/arrays.f32")
    arrays.write_bytes(bytes(arrays.stat().st_size))
    assert np.array_equal(said(voice)[1], expected)
    shutil.rmtree(cache_folder() / "native")
    (cache_folder() / "native").touch()
    assert np.array_equal(said(voice)[1], expected)


def test_a_new_model_pushes_the_least_recently_used_out_of_the_cache(voice, tmp_path, monkeypatch):
    monkeypatch.setenv("VOXKILN_CACHE", str(tmp_path))
    monkeypatch.setattr(preparing, "MOST_CACHED_BYTES", 250_000_000)
    last_used = {"a" * 32: 3, "b" * 32: 1, "c" * 32: 2, "a folder of the user's": 0}
    for name, moment in last_used.items():
        (folder := tmp_path / "native" / name).mkdir(parents=True)
        with (folder / preparing.ARRAYS).open("wb") as sparse:
            sparse.truncate(100_000_000)
        os.utime(folder, (moment, moment))
    assert said(voice, loudness="model")[0] == "native"
    left = {folder.name for folder in tmp_path.glob("native/[!.]*")}
    assert last_used.keys() - left == {"b" * 32} and len(left) == 4


@pytest.mark.parametrize("full_at", ["the weights", "the graph"])
def test_a_full_disk_is_done_without_and_left_clean(full_at, voice, tmp_path, monkeypatch):
    """A limit on the size of files stands in for the disk: a write past it fails in the same place."""
    expected, before, open_graph = said(voice)[1], resource.getrlimit(resource.RLIMIT_FSIZE), Cpu.open

    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, before[1]))

    monkeypatch.setenv("VOXKILN_CACHE", str(tmp_path))
    # The limit would cut a compiled module short.
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(Cpu, "open", lambda *arguments: (fill_the_disk(), open_graph(*arguments))[1])
    try:
        if full_at == "the weights":
            fill_the_disk()
        # pytest keeps what is printed in a file.
        with redirect_stderr(io.StringIO()) as printed:
            target, samples = said(voice)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert target == "native" and np.array_equal(samples, expected)
    assert "cannot be kept" in printed.getvalue() and not list(tmp_path.glob("native/[!.]*"))


def test_a_second_start_does_not_import_onnx(voice):
    said(voice)
    code = f"import sys, voxkiln.runtime as r; r.load({str(voice)!r}).speak('Hi.'); sys.exit('onnx' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def plain(layer, signals, inputs, stored):
    """A layer as torch's own operators compute it, in float64. Signals are [1, channels, time]."""

    def linear(part):
        given = torch.tensor(inputs[part.input]).ravel()
        vector = stored(part.table)[given[0]] if part.table else given[slice(*part.columns)].double()
        return (stored(part.weight).flatten(1) @ vector + stored(part.bias))[slice(*part.rows or [None]), None]

    x, activation, rows = signals[layer.input], layer.activation, slice(*layer.rows or [None])
    if activation.norm:
        gain, shift = linear(activation.norm).chunk(2)
        x = functional.instance_norm(x) * (1 + gain) + shift
    if activation.alpha:
        x = x + torch.sin(stored(activation.alpha) * x) ** 2 / stored(activation.alpha)
    x, weight = functional.leaky_relu(x, activation.slope), stored(layer.weight)[rows]
    taps, bias = weight.shape[2], stored(layer.bias)[rows] if layer.bias else None
    if layer.transposed:
        y = functional.conv_transpose1d(x, weight, bias, layer.stride, (taps - layer.stride) // 2)
    else:
        padding = layer.dilation * (taps - 1) // 2 if layer.padding is None else layer.padding
        y = functional.conv1d(x, weight, bias, layer.stride, padding, layer.dilation)
    y = y + (linear(layer.condition) if layer.condition else 0) + signals.get(layer.residual, 0)
    return layer.gain * y + signals.get(layer.addend, 0)


def worst_block(bundle, monkeypatch):
    """The plain side starts again from our values only after a layer that is no convolution, so errors add up
    through whole blocks and stages."""
    tensors = {t.name: t for t in onnx.load(bundle / "model.onnx").graph.initializer}
    ratios, run_layer = [], running._Run._layer

    def stored(name):
        return torch.tensor(onnx.numpy_helper.to_array(tensors[name])).double()

    def both(self, name, layer):
        signals = self.__dict__.setdefault("plain", {})
        for key, signal in self._signals.items():
            if key not in signals:
                signals[key] = torch.tensor(signal.values.T[None]).double()
        for key in signals.keys() - self._signals.keys():
            del signals[key]
        made = run_layer(self, name, layer)
        if isinstance(layer, Conv):
            signals[name] = plain(layer, signals, self._inputs, stored)
            ratios.append(snr_db(signals[name][0].T.numpy().ravel(), made.values.ravel()))
        return made

    monkeypatch.setattr(running._Run, "_layer", both)
    said(bundle)
    record = json.loads((bundle / LAYER_PLAN).read_text())
    assert len(ratios) >= sum(layer["op"] == "conv" for part in record["parts"] for layer in part["layers"].values())
    print(f"{len(ratios)} layers, the worst at {min(ratios):.0f} dB")
    return min(ratios)


@pytest.mark.real
def test_each_block_of_a_real_voice_agrees_with_plain_operators(ljspeech_voice, monkeypatch):
    assert worst_block(ljspeech_voice, monkeypatch) >= 100


@pytest.mark.acceptance
@pytest.mark.parametrize(
    "keys", [("kokoro", "format=onnx", "npm_voices=true", "languages=en-us"), ("vits", "source=en_GB-cori-high")]
)
def test_each_block_of_the_large_models_does(keys, tmp_path, monkeypatch):
    bundle = build(keys[0], tmp_path, *keys[1:], "until=export")
    assert is_verified_on_both(bundle)
    assert worst_block(bundle, monkeypatch) >= 100
