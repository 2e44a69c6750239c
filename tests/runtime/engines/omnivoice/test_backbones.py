import numpy as np
import pytest

from tests.support import omnivoice as support
from voxkiln.runtime import load
from voxkiln.runtime.engines.omnivoice.prompt import Prompt
from voxkiln.runtime.targets.cpu import Cpu

PROMPT = Prompt(np.arange(10), np.random.default_rng(0).integers(0, 1024, (8, 4)))
TARGET = np.random.default_rng(1).integers(0, 1025, (8, 12))


@pytest.mark.parametrize("format", ["lean", "bridge"])
def test_attention_is_bidirectional(format):
    """Under causal attention, neither the first frame nor the prompt could depend on the last frame."""
    backbone = load(support.bundle(format)).engine.backbone
    other = TARGET.copy()
    other[:, -1] = (other[:, -1] + 1) % 1024
    (first, first_cache), (second, second_cache) = (backbone.whole(PROMPT, target) for target in (TARGET, other))
    assert np.abs(backbone.logits(first) - backbone.logits(second))[:, 0].max() > 0.1
    assert np.abs(first_cache.tensors["past_key_1"] - second_cache.tensors["past_key_1"])[:, :, 0].max() > 0.01
    first, second = (backbone.logits(backbone.unconditional(target)) for target in (TARGET, other))
    assert np.abs(first - second)[:, 0].max() > 0.1


def test_the_bridge_graph_obeys_its_mask_and_overwrites_only_its_rows():
    graph = Cpu().open(support.bundle("bridge") / "omnivoice-main-kv-fp16-b1.onnx")
    rows = np.arange(3, 8)[None]
    inputs = {"input_ids": TARGET[None, :, :5], "audio_mask": rows > 0, "position_ids": rows, "target_positions": rows}
    only_new = np.broadcast_to(np.isin(np.arange(10), rows), (1, 1, 5, 10))

    def run(fill, mask):
        past = {
            f"past_{kind}_{i}": np.full((1, 2, 10, 32), fill, np.float16) for kind in ("key", "value") for i in (0, 1)
        }
        return graph.run(inputs | past | {"attention_mask": mask})

    assert (run(1, only_new)["present_value_1"] == 1).all(axis=(0, 1, 3)).tolist() == (~only_new[0, 0, 0]).tolist()
    np.testing.assert_array_equal(run(1, only_new)["audio_logits"], run(2, only_new)["audio_logits"])
    assert np.abs(run(1, only_new | True)["audio_logits"] - run(2, only_new | True)["audio_logits"]).max() > 0.1


def test_a_lean_step_outputs_50_times_fewer_bytes_than_a_bridge_step():
    assert support.step_bytes(support.bundle("bridge")) >= 50 * support.step_bytes(support.bundle("lean"))


@pytest.mark.parametrize(
    ("settings", "passes"), [({"refresh": 1}, 10), ({"refresh": 4}, 3), ({"refresh": 0}, 1), ({}, 2)]
)
def test_refresh_sets_how_often_the_prompt_is_read_again(settings, passes, monkeypatch):
    speaker = load(support.bundle())
    whole, calls = speaker.engine.backbone.whole, []
    monkeypatch.setattr(speaker.engine.backbone, "whole", lambda *arguments: calls.append(1) or whole(*arguments))
    support.codes(speaker, "Hello.", steps=10, **settings)
    assert len(calls) == passes
