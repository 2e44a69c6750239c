"""Choices that depend on the graphics card. Every card here is a fake: `make check-gpu` tries a real one."""

from types import SimpleNamespace

import pytest
import torch

from bench.check_gpu import exit_code
from voxkiln.eval import devices
from voxkiln.eval.options import EvalOptions
from voxkiln.eval.scorers import suite
from voxkiln.pipeline.building import plan_build
from voxkiln.pipeline.stages.train import PenaltyScorer
from voxkiln.runtime.errors import InputError
from voxkiln.train.loop import defaults
from voxkiln.train.loop.defaults import GIB, device_for, settings_for, take_card
from voxkiln.train.loop.record import TrainingRecord
from voxkiln.train.options import TrainerOptions

RECORD = TrainingRecord(identity="", base=None, synthetic=None, clips=1, corpus_seconds=1)
FRAMES_PER_SECOND = 86


@pytest.fixture
def fake_card(monkeypatch):
    card = SimpleNamespace(total_memory=24 * GIB, has_kernels=True, opened=0)
    ones = torch.ones

    def allocate(*size, device=None, **others):
        if device == "cuda":
            card.opened += 1
            if not card.has_kernels:
                raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nMore advice.")
            device = None
        return ones(*size, device=device, **others)

    monkeypatch.setattr(torch, "ones", allocate)
    answers = {"is_available": True, "device_count": 1, "is_bf16_supported": True, "get_device_name": "a fake card"}
    for name, answer in (answers | {"get_device_properties": card}).items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)
    devices._fault_of_the_card.cache_clear()
    yield card
    devices._fault_of_the_card.cache_clear()


def test_a_card_that_works_is_chosen(fake_card):
    assert device_for(TrainerOptions()) == "cuda"


def test_a_card_that_torch_has_no_kernels_for_is_passed_over(fake_card, capsys):
    fake_card.has_kernels = False
    assert device_for(TrainerOptions()) == "cpu" and "no kernel image" in capsys.readouterr().err
    with pytest.raises(InputError, match=r"trainer\.device=cuda, but torch .* cannot run on this GPU"):
        device_for(TrainerOptions(device="cuda"))


def test_too_many_devices_are_refused_before_a_card_is_taken(fake_card):
    with pytest.raises(InputError, match=r"trainer\.devices=2, but torch finds only 1"):
        take_card(TrainerOptions(devices=2), 1)


def test_the_batch_suits_the_card_and_the_longest_clip(fake_card):
    def batch_size(gibibytes, seconds):
        fake_card.total_memory = gibibytes * GIB
        return settings_for(TrainerOptions(), RECORD, seconds * FRAMES_PER_SECOND).batch_size

    assert batch_size(80, 20) == batch_size(24, 6) == 32
    assert batch_size(8, 20) < batch_size(8, 4) < 32


def test_unlike_cards_take_the_weakest_ones_settings(fake_card, monkeypatch):
    alone = settings_for(TrainerOptions(), RECORD, 500)
    # The other process's card lacks bfloat16, and has 6 GiB.
    theirs = iter([True, -6 * GIB])
    monkeypatch.setattr(defaults, "largest", lambda ours: [max(ours, next(theirs))])
    shared = settings_for(TrainerOptions(), RECORD, 500)
    assert (alone.dtype, shared.dtype) == (torch.bfloat16, torch.float16) and shared.batch_size < alone.batch_size


@pytest.mark.parametrize(("recipe", "key"), [("voice", "trainer.device"), ("clone", "clone.device")])
def test_the_scorers_follow_the_device_of_the_fit(recipe, key, tiny_corpus):
    stages = plan_build(recipe, {"data": str(tiny_corpus), "language": "en-us", key: "cpu"}).stages
    assert next(stage.options.device for stage in stages if stage.name == "eval") == "cpu"


def test_a_scorer_on_the_cpu_leaves_the_card_alone(fake_card, monkeypatch, tmp_path):
    monkeypatch.setattr("voxkiln.eval.scorers.whisper._locate", lambda model: (model, tmp_path))
    scorer = PenaltyScorer(EvalOptions(), "en")
    assert suite.Scorers(scorer.on_the_cpu().options).whisper.description.endswith("on cpu") and not fake_card.opened
    assert suite.Scorers(scorer.options).whisper.description.endswith("on cuda")


def test_the_demo_adapts_beside_a_card_too(fake_card):
    assert (
        next(each.options.mode for each in plan_build("voice", {"experiment": "demo"}).stages if each.name == "train")
        == "adapt"
    )


@pytest.mark.parametrize(
    ("target", "other", "code"), [("passed", "not run", 0), ("not run", "passed", 3), ("passed", "failed", 1)]
)
def test_check_gpu_passes_only_if_the_cuda_target_ran(target, other, code):
    assert exit_code({"cuda target": {"status": target}, "webgpu target": {"status": other}}, "cuda") == code


def test_a_source_filter_decoder_takes_the_same_steps_on_a_card(fake_card):
    record = RECORD.model_copy(update={"decoder": "source-filter", "base": "a voice"})
    on_the_card, on_the_cpu = (settings_for(TrainerOptions(device=device), record, 500) for device in ("cuda", "cpu"))
    assert (on_the_card.max_steps, on_the_card.learning_rate) == (on_the_cpu.max_steps, on_the_cpu.learning_rate)
    assert on_the_card.batch_size > on_the_cpu.batch_size and on_the_card.dtype == torch.bfloat16
