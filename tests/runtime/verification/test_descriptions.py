"""Bundles whose hashes are right and whose description is wrong, whether damaged later or by a faulty exporter."""

import json
import shutil

import numpy as np
import onnx
import pytest

from tests.support import damaged_copy
from tests.support import omnivoice as omnivoice_support
from tests.support.supertonic import change_graph
from voxkiln.runtime import verify
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.bundle.probes import read_arrays
from voxkiln.runtime.verification.checks import failed

JSON = "model.onnx.json"


def edit(name, change):
    def damage(bundle):
        change(content := json.loads((bundle / name).read_text("utf-8")))
        (bundle / name).write_text(json.dumps(content), "utf-8")

    return damage


def swap(table, one, other):
    table[one], table[other] = table[other], table[one]


def metadata(**entries):
    def change(model):
        onnx.helper.set_model_props(model, {entry.key: entry.value for entry in model.metadata_props} | entries)

    return lambda bundle: change_graph(bundle / "model.onnx", change)


def swap_rare_symbols_everywhere(bundle):
    edit(JSON, lambda content: swap(content["phoneme_id_map"], "ʃ", "ɡ"))(bundle)
    tokens = (bundle / "tokens.txt").read_text("utf-8")
    (bundle / "tokens.txt").write_text(tokens.translate(str.maketrans("ʃɡ", "ɡʃ")), "utf-8")


def reasons(bundle):
    return " ".join(check.reason for check in failed(verify(bundle, ["cpu"]).checks))


def look_old(bundle, *, probes_too):
    """Take out of the manifest all that the first release did not write."""
    shutil.rmtree(bundle / "probes" / "tables", ignore_errors=True)
    edit("manifest.json", lambda content: (content.pop("source_facts"), content["recipe"].pop("keys")))(bundle)
    for path in bundle.glob("probes/*/*") if probes_too else ():
        np.savez(path, **{key: array for key, array in read_arrays(path).items() if key != "version"})


OLD_ONES_TOO = [
    (edit(JSON, lambda content: content["audio"].update(sample_rate=16000)), "sample_rate"),
    (edit(JSON, lambda content: content["inference"].update(length_scale=2)), "scale"),
    (edit(JSON, lambda content: content["inference"].update(noise_w=0.1)), "scales"),
    (edit(JSON, lambda content: swap(content["phoneme_id_map"], "ʃ", "ɡ")), "tokens.txt"),
    (edit(JSON, lambda content: content.update(num_speakers=2, speaker_id_map={"a": 0, "b": 1})), "speakers"),
    (edit(JSON, lambda content: content.update(phoneme_map={"a": ["e"]})), "phoneme_map"),
    (metadata(sample_rate="16000"), "sample_rate"),
    (metadata(length_scale="3"), "length_scale"),
    (lambda bundle: (bundle / "tokens.txt").write_text(""), "tokens.txt"),
    (lambda bundle: (bundle / "tokens.txt").unlink(), "tokens.txt is missing"),
    (lambda bundle: (bundle / "probes/model/symbols-0.npz").unlink(), "symbols-0.npz is missing"),
    (lambda bundle: (bundle / "lexicon.txt").write_text("a b"), "lexicon.txt is not what its exporter wrote"),
    (lambda bundle: (bundle / "rule.fst").write_text("a b"), "no check covers rule.fst"),
]


@pytest.mark.parametrize(("damage", "words"), [*OLD_ONES_TOO, (swap_rare_symbols_everywhere, "in the source")])
def test_a_voice_that_is_wrongly_described_fails(tiny_voice, tmp_path, damage, words):
    assert words in reasons(damaged_copy(tiny_voice, tmp_path, damage))


@pytest.mark.parametrize(("damage", "words"), OLD_ONES_TOO)
def test_a_voice_of_the_first_release_is_held_to_its_own_other_copies(tiny_voice, tmp_path, damage, words):
    def damage_an_old_one(bundle):
        look_old(bundle, probes_too=True)
        damage(bundle)

    assert words in reasons(damaged_copy(tiny_voice, tmp_path, damage_an_old_one))


def test_a_new_bundle_cannot_pass_for_an_old_one(tiny_voice, tmp_path):
    assert "probes/tables/symbols.npz is missing" in reasons(
        damaged_copy(tiny_voice, tmp_path / "a", lambda bundle: look_old(bundle, probes_too=False))
    )
    stripped = damaged_copy(
        tiny_voice, tmp_path / "b", edit("manifest.json", lambda content: content.pop("source_facts"))
    )
    assert "lacks source_facts" in reasons(stripped)


def test_a_speaker_that_no_probe_uses_is_checked(two_speaker_voice, tmp_path):
    def change(model):
        table = next(tensor for tensor in model.graph.initializer if tensor.name == "emb_g.weight")
        table.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(table)[::-1].copy(), table.name))

    copy = damaged_copy(two_speaker_voice, tmp_path, lambda bundle: change_graph(bundle / "model.onnx", change))
    assert [check.name for check in failed(verify(copy).checks)] == ["table of speakers"]


def fill_voice(value):
    return lambda bundle: np.full((510, 256), value, "<f4").tofile(bundle / "voices/ef_random.bin")


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (fill_voice(1e30), "1e+30"),
        (lambda bundle: shutil.copyfile(bundle / "voices/af_random.bin", bundle / "voices/ef_random.bin"), "ef_random"),
        (edit("config.json", lambda content: content["vocab"].pop("ʣ")), "'ʣ'"),
        (lambda bundle: (bundle / "probes/model/es.npz").unlink(), "es.npz is missing"),
    ],
)
def test_a_kokoro_that_is_wrongly_described_fails(kokoro_stand_in, tmp_path, damage, words):
    assert words in reasons(damaged_copy(kokoro_stand_in("onnx"), tmp_path, damage))


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda bundle: shutil.rmtree(bundle / "voice_styles"), "voice_styles/F1.json is missing"),
        (edit("manifest.json", lambda content: content["details"].update(voices=[])), "voices"),
        (edit("voice_styles/F3.json", lambda content: content["style_ttl"]["data"][0].reverse()), "F3.json"),
        (lambda bundle: (bundle / "voice_styles/F3.json").write_text("garbage"), "F3.json"),
        (lambda bundle: next(bundle.glob("probes/*/*")).unlink(), "is missing"),
    ],
)
def test_a_supertonic_that_is_wrongly_described_fails(supertonic_dynamic, tmp_path, damage, words):
    assert words in reasons(damaged_copy(supertonic_dynamic, tmp_path, damage))


def test_an_omnivoice_without_a_probe_fails(tmp_path):
    copy = damaged_copy(omnivoice_support.bundle(), tmp_path, lambda b: (b / "probes/backbone/cloned.npz").unlink())
    assert "cloned.npz is missing" in reasons(copy)


def test_a_recorded_pass_mark_counts_only_up_to_the_bound(supertonic_dynamic, voxkiln, tmp_path):
    copy = damaged_copy(supertonic_dynamic, tmp_path, lambda _: None)
    Bundle.open(copy).amend(details=Bundle.open(copy).manifest.details | {"exact_snr_db": 1})
    assert {check.limit for check in verify(copy).checks if "worst step" in check.name} == {60}
    voxkiln("build", "vits", "precision=int8", "budget=3.5", f"out={tmp_path}/o").refused("budget", "3")
    voxkiln("build", "supertonic", "erf_snr_db=20", f"out={tmp_path}/o").refused("erf_snr_db", "25")


@pytest.mark.parametrize("variable", ["VOXKILN_THREADS", "VOXKILN_CHROMIUM_TIMEOUT"])
def test_a_bad_setting_is_bad_input_and_no_verdict(voxkiln, monkeypatch, variable):
    bundle = omnivoice_support.bundle()
    monkeypatch.setenv(variable, "abc")
    voxkiln("verify", bundle, "--target", "chromium").refused(f"{variable}=abc")
