"""Faults inside an exporter, before anything is hashed or sealed. The build has to fail, or else `verify`."""

import pkgutil
from dataclasses import replace

import numpy as np
import pytest

from tests.support import omnivoice as omnivoice_support

# Each has a cache of its own, so they need not wait for the process that has the stand-ins.
pytestmark = [pytest.mark.real, pytest.mark.xdist_group("faults")]


def swapped(table, one, other):
    return table | {one: table[other], other: table[one]}


def other_voice(**changes):
    return lambda voice: voice.model_copy(update={k: change(getattr(voice, k)) for k, change in changes.items()})


def other_config(**changes):
    return lambda source: replace(source, config=other_voice(**changes)(source.config))


def with_dead_row(name, row):
    def change(source):
        (table := source.weights[name].copy())[row] = 0
        return replace(source, weights=source.weights | {name: table})

    return change


NAMES, OPEN = "export.vits.export:with_speaker_names", "export.kokoro.export:Source.open"
# The recipe and its keys; a function of the exporter; and what becomes of its result.
FAULTS = {
    "rate": ("vits", NAMES, other_voice(sample_rate=lambda _: 16000)),
    "scale": ("vits", NAMES, other_voice(length_scale=lambda scale: scale * 1.5)),
    "symbols": ("vits", NAMES, other_voice(symbols=lambda table: swapped(table, "ʃ", "ɡ"))),
    "speakers": ("vits", NAMES, other_voice(speakers=lambda table: swapped(table, "a", "b"))),
    "more-speakers": ("vits format=webgpu page=false", NAMES, other_voice(speakers=lambda table: table | {"c": 2})),
    "metadata": ("vits", "export.vits.export:sherpa_metadata", lambda entries: entries | {"has_espeak": "0"}),
    "lang-code": ("vits", "runtime.engines.vits.voice:Voice.as_piper_json", lambda json: json | {"lang_code": "de"}),
    "few-probes": (
        "vits",
        "export.vits.export:record_probes",
        lambda probes: [p for p in probes if "symbols" not in p.name],
    ),
    "vocabulary": ("kokoro format=onnx", OPEN, other_config(vocab=lambda table: swapped(table, "ʣ", "ʥ"))),
    "sizes": (
        "kokoro format=crispasr",
        "export.kokoro.formats:_crispasr_fields",
        lambda f: swapped(f, "kokoro.n_layer", "kokoro.max_dur"),
    ),
    "voice": (
        "kokoro",
        "export.kokoro.formats:voice_files",
        lambda files: {n: np.frombuffer(v, "f4")[::-1].tobytes() for n, v in files.items()},
    ),
    "embedding": ("kokoro", OPEN, with_dead_row("text_encoder.embedding.weight", 20)),
    "dictionary": (
        "kokoro",
        "export.kokoro.formats:_own_files",
        lambda files: files | {"espeak-ng-data/en_dict": b"x"},
    ),
    "voice-order": ("supertonic format=onnx", "export.supertonic.source:in_order", lambda names: names[::-1]),
    "config": (
        "supertonic buckets=32 calibration_utterances=1",
        "export.backends.pulsar2.static:compiler_config",
        lambda config: config | {"npu_mode": "NPU1"},
    ),
    "refresh": (
        "omnivoice",
        "export.omnivoice.export:layout.OmniVoiceDetails.model_dump",
        lambda d: d | {"refresh": 0},
    ),
    "mask-id": (
        "omnivoice format=bridge",
        "export.omnivoice.architecture:ModelConfig.model_dump",
        lambda c: c | {"audio_mask_id": 0},
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_inside_the_exporter_fails_the_build(voxkiln, request, monkeypatch, tmp_path, fault):
    keys, function, change = FAULTS[fault]
    source = {
        "vits": lambda: [f"source={request.getfixturevalue('two_speaker_voice')}", "fast=false", "sherpa_words=50"],
        "kokoro": lambda: ["source=stand-in", "languages=en-us"],
        "supertonic": lambda: [f"source={request.getfixturevalue('supertonic_source')}"],
        "omnivoice": lambda: [f"source={omnivoice_support.checkpoint()}"],
    }[keys.split()[0]]()
    monkeypatch.setenv("VOXKILN_CACHE", str(tmp_path / "cache"))
    sound = pkgutil.resolve_name(f"voxkiln.{function}")
    monkeypatch.setattr(f"voxkiln.{function.replace(':', '.')}", lambda *given, **named: change(sound(*given, **named)))
    outcome = voxkiln("build", *keys.split(), *source, "until=export", f"out={tmp_path}/out")
    if outcome.code == 0:
        outcome = voxkiln("verify", tmp_path / "out", "--target", "cpu")
    assert outcome.code == 1, outcome.out + outcome.err
