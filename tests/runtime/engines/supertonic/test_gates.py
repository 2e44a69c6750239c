"""Each gate of verify fails on a damaged bundle. The card is a fake."""

import json

import numpy as np
import pytest

from tests.supertonic_support import change_graph, scale_weight
from tests.support import damaged_copy
from voxkiln.runtime import verify


def failures(bundle, target):
    return {check.name.partition(": ")[2] for check in verify(bundle, [target]).checks if check.status == "failed"}


def weight(name, factor):
    return lambda bundle: change_graph(bundle / name, scale_weight(factor))


def rough(amount):
    return lambda shape: 1 + amount * np.random.default_rng(0).standard_normal(shape)


def swap_tokens(bundle):
    table = json.loads((bundle / "onnx/unicode_indexer.json").read_text())
    table[ord("<")], table[ord(">")] = table[ord(">")], table[ord("<")]
    (bundle / "onnx/unicode_indexer.json").write_text(json.dumps(table))


def reverse_time(bundle):
    np.save(bundle / "time_table.npy", np.load(bundle / "time_table.npy")[::-1])


def test_a_cpu_run_does_not_verify_a_static_bundle_and_a_card_needs_compiled_files(fake_axengine, supertonic_static):
    result = verify(supertonic_static, ["cpu", "axera"])
    assert result.verdict == "not run on its target"
    assert result.ran_on("cpu") and "COMPILING.txt" in result.why_not("axera")


def test_intact_bundles_pass(fake_axengine, supertonic_dynamic, supertonic_adopted):
    assert verify(supertonic_dynamic).verdict == "verified on cpu"
    assert verify(supertonic_adopted, ["axera"]).verdict == "verified on axera"


@pytest.mark.parametrize(
    ("damage", "gates"),
    [
        (weight("onnx/vector_estimator.onnx", rough(0.002)), {"latent after 8 steps"}),
        (weight("onnx/vocoder.onnx", rough(0.002)), {"vocoder"}),
        (weight("onnx/text_encoder.onnx", rough(0.002)), {"duration and text encoding"}),
        (weight("onnx/duration_predictor.onnx", rough(0.1)), {"duration and text encoding"}),
        (swap_tokens, {"text"}),
    ],
)
def test_damage_to_the_dynamic_files(supertonic_dynamic, tmp_path, damage, gates):
    assert failures(damaged_copy(supertonic_dynamic, tmp_path, damage), "cpu") == gates


def test_damage_to_the_time_table(supertonic_static, tmp_path):
    assert failures(damaged_copy(supertonic_static, tmp_path, reverse_time), "cpu") == {"latent after 8 steps"}


def test_compiled_graphs_that_are_noisy_or_quiet(fake_axengine, supertonic_adopted, tmp_path):
    def damage(bundle):
        weight("st_est_T40_L40.axmodel", rough(0.08))(bundle)
        weight("st_voc_L40.axmodel", rough(0.2))(bundle)
        weight("st_voc_L64.axmodel", lambda _: 0.01)(bundle)

    expected = {"first step cosine", "last step cosine", "vocoder cosine", "vocoder level"}
    assert failures(damaged_copy(supertonic_adopted, tmp_path, damage), "axera") == expected
