"""Carry a run over to a changed corpus: a new round, with the same weights, optimiser state and step count."""

from typing import Any

import torch
from torch import Tensor

from voxkiln.runtime.engines.vits.voice import Voice
from voxkiln.train.importing.from_checkpoint import OWN_KEY, checkpoint_voice, load_checkpoint, own_part
from voxkiln.train.importing.pretrained import generator_of
from voxkiln.train.loop.defaults import settings_for
from voxkiln.train.loop.recipes import module_for
from voxkiln.train.loop.record import TrainingRecord
from voxkiln.train.loop.run import Run
from voxkiln.train.loop.starting_point import begin_round, grown_voice, speaker_weights, starting_history, with_room_for
from voxkiln.train.loop.stepping import TrainingModule
from voxkiln.train.options import TrainerOptions
from voxkiln.train.vits.architecture import Architecture

GENERATOR = "model_g."


def grow(run: Run) -> TrainingRecord:
    checkpoints = run.checkpoints
    content = load_checkpoint(checkpoints.last, mapped=False)
    size = Architecture.model_validate(content[OWN_KEY]["architecture"])
    record = TrainingRecord.model_validate(content[OWN_KEY]["record"])
    record.history = record.history or starting_history(run)
    old_voice = checkpoint_voice(checkpoints.last, content)
    history = record.whole_history().handed_on("an earlier round")
    voice = grown_voice(run, old_voice, record, history)
    torch.manual_seed(run.options.trainer.seed)
    if (grown := with_room_for(voice, size)) != size:
        _resize(content, _module(size, old_voice, record), _module(grown, voice, record))

    record.history, record.round_steps, record.round_seconds = history, record.steps, record.seconds
    # Scores and losses on other clips, or of other symbols, say nothing about this round.
    record.best = record.healthy = None
    record.curve, record.references = [], {}
    record.checkpoints_since_best, record.awaits_scoring = 0, False
    begin_round(record, run, voice)
    content[OWN_KEY] = own_part(grown, voice, record)
    checkpoints.close_round()
    checkpoints.write(checkpoints.last, content, record)
    return record


def _module(size: Architecture, voice: Voice, record: TrainingRecord) -> TrainingModule[Any]:
    # This module is only saved, and takes no step.
    settings = settings_for(TrainerOptions(device="cpu"), record, longest_frames=1)
    return module_for(generator_of(size, voice.sample_rate), None, voice, settings, record, 1)


def _resize(content: dict[str, Any], old: TrainingModule[Any], new: TrainingModule[Any]) -> None:
    """Grow the checkpoint's tensors. New rows get fresh weights, and zeros in Adam's moments."""
    weights, initial = content["state_dict"], new.state_dict()
    before, after = ({name.removeprefix(GENERATOR): t for name, t in each.items()} for each in (weights, initial))
    speakers = {GENERATOR + name: tensor for name, tensor in speaker_weights(before, after).items()}
    content["state_dict"] = {
        name: speakers[name] if name in speakers else _lengthened(weights[name], tensor)
        for name, tensor in initial.items()
    }

    stored = content["optimizer_states"][0]
    states = {name: stored["state"].get(index) for index, name in enumerate(_order(old)[0])}
    names, optimizer = _order(new)
    content["optimizer_states"][0] = optimizer.state_dict() | {
        "state": {
            index: {k: _lengthened(t, torch.zeros_like(initial[name])) if t.ndim else t for k, t in state.items()}
            for index, name in enumerate(names)
            if (state := states.get(name))
        }
    }


def _order(module: TrainingModule[Any]) -> tuple[list[str], torch.optim.Optimizer]:
    """The generator's optimiser, with its parameters' names in order, since its state is keyed by position."""
    optimizer, names = module.configure_optimizers()[0], {tensor: name for name, tensor in module.named_parameters()}
    return [names[tensor] for group in optimizer.param_groups for tensor in group["params"]], optimizer


def _lengthened(tensor: Tensor, rest: Tensor) -> Tensor:
    return tensor if tensor.shape == rest.shape else torch.cat([tensor, rest[len(tensor) :]])
