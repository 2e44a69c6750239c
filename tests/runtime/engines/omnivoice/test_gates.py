"""Each gate passes on a sound bundle and fails on a damaged one."""

import numpy as np
import onnx_ir as ir
import pytest

from tests.support import damaged_copy
from tests.support import omnivoice as support
from voxkiln.runtime import InputError, load, verify
from voxkiln.runtime.errors import CheckFailed

PASSES = {"exact pass", "unconditional pass", "cached pass"}


def scaled(name, factor):
    def edit(graph):
        weight = graph.initializers[name]
        weight.const_value = ir.tensor(weight.const_value.numpy() * weight.dtype.numpy().type(factor), name=name)

    return edit


def nodes(graph, op_type):
    return [node for node in graph if node.op_type == op_type]


def ignore_the_cached_values(graph):
    inputs = {value.name: value for value in graph.inputs}
    inputs["past_value_0"].replace_all_uses_with(inputs["past_key_0"])


def choose_the_worst(graph):
    nodes(graph, "ArgMax")[0].op_type = "ArgMin"


def lose_the_last_sample(graph):
    """As appending a zero in place of `output_padding` would."""
    [audio] = graph.outputs
    constants = [
        ir.val(f"c{i}", const_value=ir.tensor(np.array(c))) for i, c in enumerate(([0] * 5 + [-1], [0] * 5 + [1]))
    ]
    value, audio.name = audio, "whole"
    for pads in constants:
        graph.register_initializer(pads)
        graph.append(node := ir.node("Pad", [value, pads]))
        value = node.outputs[0]
    value.name, value.type = "audio_values", audio.type
    graph.outputs[0] = value


def failed_gates(folder):
    return {name.partition(",")[0] for name in support.failures(verify(folder, ["cpu"]).checks)}


@pytest.mark.parametrize("format", ["lean", "bridge"])
def test_a_sound_bundle_passes_on_the_cpu_which_proves_nothing_about_webgpu(format):
    verification = verify(support.bundle(format), ["cpu"])
    assert [check.status for check in verification.checks] == ["passed"] * 25
    assert verification.verdict == "not run on its target"


@pytest.mark.parametrize(
    ("file", "edit", "gates"),
    [
        ("backbone.onnx", scaled("llm.layers.1.mlp.down_proj.weight", 0.7), PASSES),
        ("backbone.onnx", scaled("llm.layers.0.self_attn.v_proj.weight", np.nan), PASSES | {"choice"}),
        ("backbone.onnx", ignore_the_cached_values, {"cached pass"}),
        ("head.onnx", choose_the_worst, {"choice"}),
        ("decoder.onnx", lose_the_last_sample, {"decoder"}),
        ("encoder.onnx", scaled("fc.weight", 0.5), {"encoder"}),
    ],
)
def test_damage_fails_its_own_gates(tmp_path, file, edit, gates):
    assert (
        failed_gates(damaged_copy(support.bundle(), tmp_path, lambda copy: support.edit_graph(copy / file, edit)))
        == gates
    )


def test_a_shuffled_text_table_fails(tmp_path):
    def shuffle(copy):
        np.save(copy / "text_embeddings.npy", np.load(copy / "text_embeddings.npy")[::-1])

    assert failed_gates(damaged_copy(support.bundle(), tmp_path, shuffle)) == {"table of text"}


def test_overflow_while_speaking_is_an_error_not_noise(tmp_path):
    overflow = scaled("llm.layers.0.self_attn.v_proj.weight", np.inf)
    folder = damaged_copy(support.bundle(), tmp_path, lambda copy: support.edit_graph(copy / "backbone.onnx", overflow))
    with pytest.raises(CheckFailed, match="not finite"):
        load(folder).speak("Hello.")


def test_missing_weights_are_named(tmp_path):
    folder = damaged_copy(support.bundle(), tmp_path, lambda copy: None)
    (folder / "backbone.onnx_data").unlink()
    with pytest.raises(InputError, match=r"backbone\.onnx_data is missing"):
        load(folder).speak("Hello.")
