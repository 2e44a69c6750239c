"""Each gate of verify fails on a damaged bundle. The card is a fake."""

import json

import numpy as np
import pytest

from tests.support import damaged_copy
from tests.support.supertonic import change_graph, scale_weight
from voxkiln.runtime import verify
from voxkiln.runtime.bundle.manifest import Bundle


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


def test_graphs_moved_to_the_cpu_prove_nothing_about_the_card(voxkiln, fake_axengine, supertonic_adopted):
    outcome = voxkiln("verify", supertonic_adopted, "--target", "axera,estimator=cpu,vocoder=cpu")
    assert outcome.code == 3 and outcome.out.endswith("not run on its target\n")


def test_only_compiled_graphs_are_called_u16(supertonic_static, supertonic_adopted):
    static, adopted = map(Bundle.open, (supertonic_static, supertonic_adopted))
    assert (static.manifest.precision, adopted.manifest.precision) == ("fp32", "u16")
    assert "u16" not in static.label and "u16" in adopted.label


def test_a_cards_limits_follow_the_simulation_within_bounds(fake_axengine, supertonic_adopted, tmp_path):
    bundle = Bundle.open(damaged_copy(supertonic_adopted, tmp_path, lambda _: None))
    details, names = (
        bundle.manifest.details,
        [f"probe T40_L40-full: {n}" for n in ("last step cosine", "vocoder log-mel")],
    )
    assert 0.999 < details["u16"][names[0]] < 1 and 0 < details["u16"][names[1]] < 0.5
    for simulated, limits in (((0.9995, 0.4), [0.995, 0.8]), ((0.5, 9), [0.99, 2]), ((1, 0), [0.999, 0.5])):
        bundle.amend(details=details | {"u16": dict(zip(names, simulated, strict=True))})
        found = [check.limit for check in verify(bundle.folder, ["axera"]).checks if check.name in names]
        assert found == pytest.approx(limits)


@pytest.mark.parametrize(
    ("file", "damage", "gates"),
    [
        ("vector_estimator.onnx", weight("onnx/vector_estimator.onnx", rough(0.002)), {"worst step"}),
        ("vocoder.onnx", weight("onnx/vocoder.onnx", rough(0.002)), {"vocoder"}),
        ("text_encoder.onnx", weight("onnx/text_encoder.onnx", rough(0.002)), {"duration and text encoding"}),
        ("duration_predictor.onnx", weight("onnx/duration_predictor.onnx", rough(0.1)), {"duration and text encoding"}),
        ("unicode_indexer.json", swap_tokens, {"text"}),
    ],
)
def test_the_probes_catch_a_file_that_passes_for_the_sources(supertonic_dynamic, tmp_path, file, damage, gates):
    bundle = Bundle.open(damaged_copy(supertonic_dynamic, tmp_path, damage))
    bundle.manifest.source["files"][f"onnx/{file}"] = bundle.manifest.files[f"onnx/{file}"].sha256
    assert failures(bundle.amend().folder, "cpu") == gates


def test_damage_to_the_time_table(supertonic_static, tmp_path):
    assert "worst step" in failures(damaged_copy(supertonic_static, tmp_path, reverse_time), "cpu")


def test_compiled_graphs_that_are_noisy_or_quiet(fake_axengine, supertonic_adopted, tmp_path):
    def damage(bundle):
        weight("st_est_T40_L40.axmodel", rough(0.08))(bundle)
        weight("st_voc_L40.axmodel", rough(0.2))(bundle)
        weight("st_voc_L64.axmodel", lambda _: 0.01)(bundle)

    expected = {"first step cosine", "last step cosine", "vocoder log-mel", "vocoder level"}
    assert failures(damaged_copy(supertonic_adopted, tmp_path, damage), "axera") == expected
