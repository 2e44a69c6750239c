"""Gradient descent with one core per example. It stops early on the held-out loss, and resumes if interrupted."""

import copy
import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor

from voxkiln.eval.side_by_side import core_pool
from voxkiln.runtime.console import counted, note, progress
from voxkiln.runtime.errors import CheckFailed
from voxkiln.runtime.storage import replacing

ExampleT = TypeVar("ExampleT")
Values = dict[str, Tensor]

# The batch size is fixed, so that a seed gives the same voice on any number of cores.
BATCH = 2
WARM_UP_STEPS, CHECK_EVERY = 5, 30
# The held-out loss is noisy, and speaker similarity keeps rising while that loss is flat. So the fit keeps the latest
# values whose loss is within this ratio of the lowest, and stops after PATIENCE checks in a row that are not.
ALLOWED_RISE, PATIENCE = 1.04, 3
# The fit checks and keeps a running average of the values, which smooths out the noise of small batches.
AVERAGE_DECAY = 0.9


@dataclass(frozen=True)
class Problem(Generic[ExampleT]):
    name: str
    start: Values
    # The highest learning rate of each value.
    rates: Mapping[str, float]
    steps: int
    draw: Callable[[random.Random], ExampleT]
    loss: Callable[[Values, ExampleT], Tensor]
    held_out: Sequence[ExampleT]


class Progress:
    """Saves the state of a fit's descents (prosody, then timbre) in one file, so that the fit can resume."""

    def __init__(self, file: Path, identity: str) -> None:
        self._file, self._identity = file, identity
        self.states: dict[str, dict[str, Any]] = {}
        if file.exists():
            try:
                saved = torch.load(file, map_location="cpu", weights_only=True)
                self.states = saved["states"] if saved["identity"] == identity else {}
            except Exception:  # A damaged file fails in zip, pickle or torch, each in its own way.
                note(f"  {file} is damaged, so the fit starts again")

    def save(self, name: str, state: dict[str, Any]) -> None:
        self.states[name] = state
        with replacing(self._file) as scratch:
            torch.save({"identity": self._identity, "states": self.states}, scratch)

    def discard(self) -> None:
        self._file.unlink(missing_ok=True)


def descend(problem: Problem[ExampleT], seed: int, saved: Progress) -> tuple[Values, int]:
    """The last values that did well on the held-out examples, and the step that gave them."""
    values = {name: start.clone().requires_grad_() for name, start in problem.start.items()}
    optimiser = torch.optim.Adam([{"params": [value]} for value in values.values()], betas=(0.8, 0.99))
    state: dict[str, Any] = {
        "step": 0,
        "best_step": 0,
        "best_loss": float("inf"),
        "best": problem.start,
        "average": problem.start,
    }
    if resumed := saved.states.get(problem.name):
        state = _resume(resumed, values, optimiser)
        note(f"  {problem.name}: resuming after step {state['step']}")

    def gradients(example: ExampleT) -> tuple[Tensor, ...]:
        return torch.autograd.grad(problem.loss(values, example), [*values.values()], materialize_grads=True)

    with core_pool() as pool:
        steps = range(state["step"], problem.steps)
        for step in progress(steps, f"fitting the {problem.name}", len(steps)):
            if step - state["best_step"] >= PATIENCE * CHECK_EVERY:
                break
            generator = random.Random(f"{seed} {problem.name} {step}")
            found = zip(*pool.map(gradients, [problem.draw(generator) for _ in range(BATCH)]), strict=True)
            share = min(1, (step + 1) / WARM_UP_STEPS, 2 * (1 - step / problem.steps))
            for (name, value), group, parts in zip(values.items(), optimiser.param_groups, found, strict=True):
                # One example whose gradient overflows must not ruin the fit.
                value.grad, group["lr"] = (
                    torch.stack(parts).nan_to_num(0, 0, 0).mean(dim=0),
                    share * problem.rates[name],
                )
            optimiser.step()
            weight = max(1 - AVERAGE_DECAY, 1 / (step + 1))
            state["average"] = {name: old.lerp(values[name].detach(), weight) for name, old in state["average"].items()}
            state["step"] = step + 1
            if state["step"] % CHECK_EVERY == 0 or state["step"] == problem.steps:
                losses = list(pool.map(partial(_checked, problem, state["average"]), problem.held_out))
                if (loss := sum(losses) / len(losses)) < ALLOWED_RISE * state["best_loss"]:
                    least = min(loss, state["best_loss"])
                    state |= {"best_step": state["step"], "best_loss": least, "best": state["average"]}
                current = {name: value.detach().clone() for name, value in values.items()}
                saved.save(
                    problem.name, state | {"values": current, "optimiser": copy.deepcopy(optimiser.state_dict())}
                )
    if not state["best_step"]:
        raise CheckFailed(f"The fit of the {problem.name} gave no finite loss. Check that source= speaks.")
    kept = f"kept step {state['best_step']} of {counted(state['step'], 'step')}"
    note(f"  {problem.name}: {kept}, and the lowest held-out loss was {state['best_loss']:.3f}")
    return state["best"], state["best_step"]


def _checked(problem: Problem[ExampleT], values: Values, example: ExampleT) -> float:
    with torch.no_grad():
        return float(problem.loss(values, example))


def _resume(saved: dict[str, Any], values: Values, optimiser: torch.optim.Optimizer) -> dict[str, Any]:
    with torch.no_grad():
        for name, value in values.items():
            value.copy_(saved["values"][name])
    optimiser.load_state_dict(saved["optimiser"])
    moved = {
        key: {name: saved[key][name].to(value.device) for name, value in values.items()} for key in ("best", "average")
    }
    return {key: saved[key] for key in ("step", "best_step", "best_loss")} | moved
