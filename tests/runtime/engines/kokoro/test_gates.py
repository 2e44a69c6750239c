"""Every Kokoro gate, passing on a stand-in and failing on a damaged one."""

import json
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.support import damaged_copy
from tests.support.kokoro import change_tensor, failures, model_file, rewrite_gguf, verify
from voxkiln.export.kokoro.model_spec import own_spec
from voxkiln.runtime import extras
from voxkiln.runtime.bundle.gguf_file import Field
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.engines.kokoro.verifier import program_checks
from voxkiln.runtime.storage import sha256
from voxkiln.runtime.targets.audiocpp import AudioCpp

# A fake, not audio.cpp: it plays back the probe for the text, changed as FAKE_FAULT says.
FAKE_AUDIOCPP = """
import json, os, pathlib, sys
import numpy as np, soundfile
flags = dict(zip(sys.argv[1::2], sys.argv[2::2]))
pathlib.Path(sys.argv[0]).with_name("flags.json").write_text(json.dumps(flags))
unpacked = pathlib.Path(os.environ["TMPDIR"], "audiocpp-gguf")
unpacked.mkdir(exist_ok=True)
pathlib.Path(sys.argv[0]).with_name("unpacked.txt").write_text(str(unpacked))
if os.environ.get("FAKE_FAULT") == "crash":
    sys.exit("no Vulkan device")
probes = [np.load(path) for path in pathlib.Path(flags["--model"]).parent.glob("probes/model/*")]
take = next((p for p in probes if str(p["in.text"]) == flags["--text"]), probes[0])["out.waveform"] / 1.5
soundfile.write(flags["--out"], take * (os.environ.get("FAKE_FAULT") != "silent"), 24000)
"""


def change_fields(change):
    return lambda bundle: rewrite_gguf(model_file(bundle), lambda fields, _: change(fields))


def replace_in_field(key, old, new):
    def change(fields):
        value = fields[key].value
        changed = [item.replace(old, new) for item in value] if isinstance(value, list) else value.replace(old, new)
        fields[key] = Field(fields[key].type, changed)

    return change_fields(change)


def retype_field(key, type):
    return change_fields(lambda fields: fields.update({key: Field(type, fields[key].value)}))


def drop_tensor(name):
    return lambda bundle: rewrite_gguf(model_file(bundle), lambda _, tensors: tensors.pop(name))


def swap_tokens(fields):
    tokens = fields["tokenizer.ggml.tokens"].value
    tokens[53], tokens[54] = tokens[54], tokens[53]


def swap_voices(bundle):
    (bundle / "voices/ef_random.gguf").write_bytes((bundle / "voices/af_random.gguf").read_bytes())


@pytest.mark.parametrize(
    ("keys", "verdict"),
    [
        (["audiocpp"], "not run on its target"),
        (["audiocpp", "precision=bf16"], "not run on its target"),
        (["crispasr"], "not run on its target"),
        (["onnx"], "verified on cpu"),
    ],
)
def test_a_healthy_gguf_passes_on_onnx_runtime_which_is_not_its_target(voxkiln, kokoro_stand_in, keys, verdict):
    code, found, checks = verify(voxkiln, kokoro_stand_in(*keys))
    assert (code, found, failures(checks)) == (0, verdict, {})
    assert sum(check["status"] == "passed" and check["target"] == "cpu" for check in checks) == 9


@pytest.mark.parametrize(
    ("format", "damage", "gate", "words"),
    [
        ("crispasr", change_tensor("dec.gen.m_source.weight", stored_as="F32"), "types", "m_source.weight is F32"),
        ("crispasr", change_tensor("dec.gen.ups.0.weight", stored_as="BF16"), "types", "ups.0"),
        ("audiocpp", change_tensor("bert_encoder.weight", stored_as="F16"), None, ""),
        ("audiocpp", change_tensor("bert_encoder.bias", stored_as="BF16"), "types", "bert_encoder.bias"),
        ("crispasr", drop_tensor("bert.pooler.weight"), "layout", "bert.pooler.weight is missing"),
        ("crispasr", change_tensor("pred.dur_proj.bias", lambda x: x[:2]), "layout", "dur_proj.bias is [2]"),
        ("crispasr", retype_field("kokoro.n_token", "int32"), "layout", "kokoro.n_token"),
        ("audiocpp", retype_field("audiocpp.tensor_shapes", "int32[]"), "layout", "audiocpp.tensor_shapes"),
        ("audiocpp", replace_in_field("audiocpp.tensor_names", "kokoro/", ""), "layout", "audiocpp.tensor_names"),
        ("audiocpp", replace_in_field("audiocpp.model_spec.json", "kokoro_tts", "x"), "layout", "model spec"),
        ("audiocpp", replace_in_field("audiocpp.embedded_files.names", "es_dict", "x"), "layout", "es_dict"),
        ("audiocpp", replace_in_field("audiocpp.embedded_files.names", "g2p/", "../"), "contents", "relative path"),
        ("audiocpp", replace_in_field("audiocpp.embedded_files.names", "ef_random", "x"), "voices", "ef_random"),
        ("crispasr", swap_voices, "voices", "not the voice ef_random"),
        ("crispasr", change_fields(swap_tokens), "description", "the vocabulary"),
        ("crispasr", change_tensor("pred.dur_proj.bias", lambda x: x + 3), "es durations", ""),
        ("crispasr", change_tensor("dec.gen.conv_post.bias", lambda x: x + 0.1), "es level", ""),
        ("crispasr", change_tensor("dec.gen.ups.1.weight", lambda x: x[..., ::-1]), "es log-mel", "not ggml"),
        ("audiocpp", change_tensor("decoder.generator.conv_post.weight_g", lambda x: 3 * x), "es log-mel", "not ggml"),
    ],
)
def test_damage_fails_its_gate(voxkiln, kokoro_stand_in, tmp_path, format, damage, gate, words):
    code, _, checks = verify(voxkiln, damaged_copy(kokoro_stand_in(format), tmp_path, damage), "--target", "cpu")
    if gate is None:
        # The control: rewriting the file is not itself the damage.
        assert code == 0
    else:
        assert code == 1
        assert words in failures(checks)[gate]


def test_a_file_of_another_precision_than_its_label_fails(voxkiln, kokoro_stand_in, tmp_path):
    def swap(bundle):
        model_file(bundle).write_bytes(model_file(kokoro_stand_in()).read_bytes())

    bundle = damaged_copy(kokoro_stand_in("audiocpp", "precision=bf16"), tmp_path, swap)
    assert "says bf16" in failures(verify(voxkiln, bundle)[2])["types"]


def test_an_onnx_file_with_other_durations_fails(voxkiln, kokoro_stand_in, tmp_path):
    def damage(bundle):
        model = onnx.load(bundle / "model.onnx")
        bias = next(tensor for tensor in model.graph.initializer if tensor.name.endswith("linear_layer.bias"))
        bias.raw_data = np.full(bias.dims, 5, "<f4").tobytes()
        onnx.save(model, bundle / "model.onnx")

    assert "es durations" in failures(verify(voxkiln, damaged_copy(kokoro_stand_in("onnx"), tmp_path, damage))[2])


def tune(notes, seconds_each=0.2):
    time = np.arange(round(24000 * seconds_each)) / 24000
    hum = [sum(np.sin(2 * np.pi * hertz * n * time) / n for n in range(1, 12)) for hertz in notes]
    return (0.1 * np.concatenate(hum)).astype(np.float32)


@pytest.mark.parametrize(
    ("take", "failing"),
    [
        (tune([150, 400, 900, 250], 0.22), []),
        (tune([150, 400, 900, 250], 0.3), ["x length"]),
        (tune([150, 400, 900, 250]) * 0.65, ["x level"]),
        (tune([150] * 4), ["x log-mel"]),
        (tune([150] * 4) * 0, ["x level"]),
    ],
)
def test_another_runtime_may_differ_in_timing_but_not_in_sound(take, failing):
    checks = program_checks("x", "ggml", tune([150, 400, 900, 250]), take)
    assert [check.name for check in checks if check.status == "failed"] == failing


@pytest.fixture
def with_fake_audiocpp(kokoro_stand_in, tmp_path, monkeypatch):
    """A stand-in with its label taken off, since no target is tried on a labelled one."""
    program = tmp_path / "audiocpp_cli"
    program.write_text(f"#!{sys.executable}{FAKE_AUDIOCPP}")
    program.chmod(0o755)
    monkeypatch.setenv("VOXKILN_AUDIOCPP", str(program))
    monkeypatch.setenv("VOXKILN_AUDIOCPP_BACKEND", "vulkan")
    return Bundle.open(damaged_copy(kokoro_stand_in(), tmp_path, lambda _: None)).amend(weights="real").folder


@pytest.mark.parametrize(
    ("fault", "verdict", "words"),
    [("", "verified on audiocpp", ""), ("silent", "failed", "silent"), ("crash", "failed", "no Vulkan device")],
)
def test_the_verdict_follows_what_a_fake_audiocpp_says(voxkiln, with_fake_audiocpp, monkeypatch, fault, verdict, words):
    monkeypatch.setenv("FAKE_FAULT", fault)
    _, found, checks = verify(voxkiln, with_fake_audiocpp, "--target", "audiocpp")
    assert found == verdict
    assert words in " ".join(failures(checks).values())


def test_verify_names_the_build_and_leaves_nothing_unpacked(voxkiln, with_fake_audiocpp, tmp_path):
    assert sha256(tmp_path / "audiocpp_cli")[:12] in voxkiln("verify", with_fake_audiocpp, "--target", "audiocpp").out
    assert not Path((tmp_path / "unpacked.txt").read_text()).exists()


def test_the_verdict_names_a_language_that_was_not_tried(voxkiln, with_fake_audiocpp, monkeypatch):
    monkeypatch.setattr(AudioCpp, "unreadable", ("es",))
    assert verify(voxkiln, with_fake_audiocpp, "--target", "audiocpp")[:2] == (0, "verified on audiocpp (not for es)")
    monkeypatch.setattr(AudioCpp, "unreadable", ("es", "en-us"))
    assert verify(voxkiln, with_fake_audiocpp, "--target", "audiocpp")[:2] == (3, "not run on its target")


def test_the_model_spec_declares_each_option_that_audiocpp_reads():
    declared = {
        option["name"] for group in json.loads(own_spec("", "q8_0", ["af_x"]))["options"].values() for option in group
    }
    assert declared >= {"return_timestamps", "phonemes", "weight_context_mb", "graph_capacity_mode", "max_input_tokens"}
    assert declared >= {"pre_tail_tokens", *(f"predictor_{part}_graph_mb" for part in ("duration", "text", "tail"))}


def test_a_fake_audiocpp_gets_the_text_as_one_word(voxkiln, with_fake_audiocpp, tmp_path):
    words = ["Di `hola` y $HOME", "--lang", "es", "--speed", "1.2", "--target", "audiocpp", "-o", tmp_path / "a.wav"]
    words += ["normalise=false", "loudness=model"]
    assert voxkiln("say", with_fake_audiocpp, *words).code == 0
    expected = {"family": "kokoro_tts", "backend": "vulkan", "voice-id": "ef_random", "speaking-rate": "1.2"}
    flags = json.loads((tmp_path / "flags.json").read_text())
    assert {flag: flags[f"--{flag}"] for flag in expected} == expected
    assert flags["--text"] == words[0]


@pytest.mark.parametrize(
    ("format", "target", "cure"), [("audiocpp", "audiocpp", "VOXKILN_AUDIOCPP"), ("crispasr", "ggml", "voxkiln[ggml]")]
)
def test_a_missing_runtime_is_not_run(voxkiln, kokoro_stand_in, monkeypatch, tmp_path, format, target, cure):
    bundle, installed = kokoro_stand_in(format), extras._installed
    monkeypatch.setenv("VOXKILN_AUDIOCPP", str(tmp_path / "absent"))
    monkeypatch.setattr(extras, "_installed", lambda library: None if library == "crispasr" else installed(library))
    outcome = voxkiln("verify", bundle, "--target", target)
    assert outcome.code == 3
    assert cure in outcome.err
