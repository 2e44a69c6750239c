"""Start with every (codebook, frame) cell masked, and at each step fill in the cells that the model is surest of."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxkiln.runtime.console import progress
from voxkiln.runtime.engines.omnivoice.layout import Codes, OmniVoiceDetails
from voxkiln.runtime.engines.omnivoice.prompt import Prompt
from voxkiln.runtime.errors import CheckFailed

Floats = NDArray[np.float32]
# The makers' constants: a bias towards fixing the coarse codebooks first, and how much chance decides the order.
CODEBOOK_PENALTY, ORDER_TEMPERATURE = 5.0, 5.0


@dataclass(frozen=True)
class Cache:
    """The prompt's keys and values, wherever the target keeps them."""

    tensors: dict[str, Any]
    rows: int


class Backbone(ABC):
    """A pass gives a prediction for the target's frames, which only `choose` and `logits` can read."""

    details: OmniVoiceDetails

    @abstractmethod
    def whole(self, prompt: Prompt, target: Codes) -> tuple[Any, Cache]:
        """The exact conditional pass."""

    @abstractmethod
    def cached(self, cache: Cache, target: Codes) -> Any:
        """The conditional pass over the target alone. The prompt's cached keys and values reflect an earlier target."""

    @abstractmethod
    def unconditional(self, target: Codes) -> Any: ...

    @abstractmethod
    def choose(self, conditional: Any, unconditional: Any, guidance: float) -> tuple[Codes, Floats]:
        """As `guided_choice` does."""

    @abstractmethod
    def logits(self, prediction: Any) -> Floats:
        """[codebooks, frames, vocabulary]"""


@dataclass(frozen=True)
class Sampling:
    steps: int
    guidance: float
    t_shift: float
    refresh: int


def guided_log_probabilities(conditional: Floats, unconditional: Floats, guidance: float) -> Floats:
    """Leaves out the mask id, which is last. That id still counts in the softmax, as in the makers' code."""
    logits = conditional + np.float32(guidance) * (conditional - unconditional)
    logits -= logits.max(axis=-1, keepdims=True)
    return np.asarray(logits[..., :-1] - np.log(np.exp(logits).sum(axis=-1, keepdims=True)))


def guided_choice(conditional: Floats, unconditional: Floats, guidance: float) -> tuple[Codes, Floats]:
    """Each cell's likeliest code and its log probability."""
    scores = guided_log_probabilities(conditional, unconditional, guidance)
    return scores.argmax(axis=-1), scores.max(axis=-1)


def schedule(cells: int, steps: int, t_shift: float) -> list[int]:
    """How many cells each step fixes: few at first, when `t_shift` is below 1."""
    # Match torch.linspace, which works from both ends in float32, since the ceiling below magnifies any rounding.
    index, stride = np.arange(steps + 1), float(np.float32(1) / np.float32(steps))
    even = np.where(index < (steps + 1) // 2, index * stride, 1 - (steps - index) * stride).astype(np.float32)
    times = t_shift * even / (1 + (t_shift - 1) * even)
    counts, left = [], cells
    for start, end in pairwise(times[:-1].tolist()):
        counts.append(min(math.ceil(cells * (end - start)), left))
        left -= counts[-1]
    return [*counts, left]


def generate(backbone: Backbone, prompt: Prompt, frames: int, sampling: Sampling, noise: np.random.Generator) -> Codes:
    codebooks, mask = backbone.details.codebooks, backbone.details.mask_id
    target = np.full((codebooks, frames), mask, np.int64)
    penalties = CODEBOOK_PENALTY * np.arange(codebooks, dtype=np.float32)[:, None]
    cache = None
    counts = [count for count in schedule(target.size, sampling.steps, sampling.t_shift) if count > 0]
    for step, count in enumerate(progress(counts, "steps", len(counts))):
        if cache is None or (sampling.refresh and step % sampling.refresh == 0):
            conditional, cache = backbone.whole(prompt, target)
        else:
            conditional = backbone.cached(cache, target)
        unconditional = backbone.unconditional(target) if sampling.guidance else conditional
        codes, scores = backbone.choose(conditional, unconditional, sampling.guidance)
        if not np.isfinite(scores).all():
            raise CheckFailed("The model gave scores that are not finite. Verify the bundle, or use precision=fp32.")
        gumbel = -np.log(-np.log(noise.random(target.shape, np.float32) + 1e-10) + 1e-10)
        priority = np.where(target == mask, (scores - penalties) / ORDER_TEMPERATURE + gumbel, -np.inf)
        fixed = np.argsort(-priority, axis=None, kind="stable")[:count]
        target.flat[fixed] = codes.flat[fixed]
    return target
