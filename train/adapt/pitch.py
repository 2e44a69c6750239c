"""Set a voice's pitch by editing weights. Minutes of training do not teach a decoder new pitches.

The prior is pushed along the direction that raises pitch, as far as the voice's own range allows. One upsampler's
stride takes the rest, by playing everything faster or slower.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from voxkiln.eval.acoustics.pitch import VoicePitch, track_pitch, voice_pitch
from voxkiln.runtime.console import progress
from voxkiln.runtime.errors import InputError
from voxkiln.train.adapt.narration import Ids, Scales, narrate_each
from voxkiln.train.vits.generator import Generator

STAGE = 1
# A stride may change by this factor either way. Beyond it the voice turns rough.
WIDEST_STRETCH = 1.6
# Frames further than this from the median, in natural log, are taken for the tracker's octave errors.
OUTLIER = 0.55
# The share of the voice's frames that lie beyond the pitches which its median can be moved to.
TAIL_PERCENT = 2
RIDGE_PENALTY = 30.0
ROUNDS = 4
NARROWEST_RANGE_FACTOR, WIDEST_RANGE_FACTOR = 0.5, 2.2
# One shift shows how much the pitch follows. Below this slope it does not, and the prior is left alone.
TRIAL_SHIFT, LEAST_SLOPE = 1.5, 0.01
# Pitch and range both answer more steeply than near the start.
SHIFT_DAMPING, WIDENING_DAMPING = 0.8, 0.6
# A semitone of range against a semitone of median.
RANGE_WEIGHT = 0.5


@dataclass(frozen=True)
class PitchHandle:
    """How a voice's pitch hangs on its prior. Pitches are natural logs of hertz."""

    # The change of the prior that goes with one unit of pitch.
    direction: Tensor
    # Predicts a frame's pitch, less the average, from its prior mean less `centre`.
    weights: Tensor
    centre: Tensor
    median: float
    lowest: float
    highest: float


def find_handle(generator: Generator, sentences: Sequence[Ids], sample_rate: int) -> PitchHandle:
    """At full noise, pitch varies enough with the noise to show which way is up."""
    spoken = narrate_each(generator, sentences, (1, 1, 0.8))
    utterances = list(progress(spoken, "listening to the base voice", len(sentences)))
    tracks = [track_pitch(utterance.audio, sample_rate, generator.size.hop_length) for utterance in utterances]
    pitch = torch.from_numpy(np.concatenate([track.hertz for track in tracks])).log()
    voiced = torch.from_numpy(np.concatenate([track.voiced for track in tracks]))
    if voiced.sum() < 10 or pitch[voiced].std() == 0:
        raise InputError("The base voice has no pitch to move: it hisses or buzzes. Choose a finished voice.")
    voiced &= (pitch - pitch[voiced].median()).abs() < OUTLIER
    parts = zip(
        *((utterance.noise, utterance.prior_mean, utterance.prior_std) for utterance in utterances), strict=True
    )
    noise, mean, std = (torch.cat(part, dim=1).T[voiced] for part in parts)
    pitch = pitch[voiced]
    change, x = pitch - pitch.mean(), mean - mean.mean(dim=0)
    lowest, median, highest = np.percentile(pitch, [TAIL_PERCENT, 50, 100 - TAIL_PERCENT]).tolist()
    return PitchHandle(
        direction=(change @ noise) / change.square().sum().clamp(min=1e-6) * std.mean(dim=0),
        weights=torch.linalg.solve(x.T @ x + RIDGE_PENALTY * torch.eye(x.shape[1]), x.T @ change),
        centre=mean.mean(dim=0),
        median=median,
        lowest=lowest,
        highest=highest,
    )


def stride_for(handle: PitchHandle, stride: int, hertz: float) -> int:
    """The one nearest the base's own that leaves the rest within the prior's reach."""

    def cost(candidate: int) -> tuple[float, int]:
        left = math.log(hertz * candidate / stride)
        return max(0, left - handle.highest, handle.lowest - left), abs(candidate - stride)

    return min(range(math.ceil(stride / WIDEST_STRETCH), int(stride * WIDEST_STRETCH) + 1), key=cost)


def with_stride(generator: Generator, stride: int) -> Generator:
    """A copy whose upsampling kernel is resampled to the new stride, about its centre."""
    size, weights = generator.size, generator.state_dict()
    old_stride, old_taps = size.upsample_strides[STAGE], size.upsample_kernels[STAGE]
    taps = math.ceil(old_taps * stride / old_stride)
    taps += (taps - stride) % 2
    places = (torch.arange(taps) - (taps - 1) / 2) * old_stride / stride + (old_taps - 1) / 2
    nearness = functional.relu(1 - (places - torch.arange(old_taps)[:, None]).abs())
    weights[f"dec.ups.{STAGE}.weight"] = weights[f"dec.ups.{STAGE}.weight"] @ nearness

    def changed(values: Sequence[int], value: int) -> tuple[int, ...]:
        return (*values[:STAGE], value, *values[STAGE + 1 :])

    shape = {
        "upsample_strides": changed(size.upsample_strides, stride),
        "upsample_kernels": changed(size.upsample_kernels, taps),
    }
    copy = Generator(size.model_copy(update=shape))
    copy.load_state_dict(weights)
    return copy.eval()


class Prior:
    """Edits a voice in place. Each `set` starts again from the weights that it came with."""

    def __init__(self, generator: Generator, handle: PitchHandle) -> None:
        projection, channels = generator.enc_p.proj, generator.size.latent_channels
        assert projection.bias is not None
        self._handle = handle
        self._weight, self._bias = projection.weight[:channels, :, 0], projection.bias[:channels]
        self._original = self._weight.clone(), self._bias.clone()

    def set(self, shift: float, widening: float) -> None:
        # mean + direction * (shift + widening * predicted pitch) is linear, so it folds into the projection.
        handle, (weight, bias) = self._handle, self._original
        offset = shift + widening * handle.weights @ (bias - handle.centre)
        self._bias.copy_(bias + handle.direction * offset)
        self._weight.copy_(weight + widening * torch.outer(handle.direction, handle.weights @ weight))


def push_prior(
    generator: Generator,
    handle: PitchHandle,
    sentences: Sequence[Ids],
    scales: Scales,
    sample_rate: int,
    hertz: float,
    range_semitones: float,
) -> tuple[float, float]:
    """Change the voice in place to speak at that median and range. Returns the shift and widening that did it."""
    prior = Prior(generator, handle)

    def heard(shift: float, widening: float) -> VoicePitch | None:
        prior.set(shift, widening)
        utterances = (utterance.audio for utterance in narrate_each(generator, sentences, scales))
        return voice_pitch(utterances, sample_rate)

    goal = min(max(math.log(hertz), handle.lowest), handle.highest)
    prior.set(*(best := search(heard, goal, range_semitones, upwards=goal >= handle.median)))
    return best


def search(
    heard: Callable[[float, float], VoicePitch | None], goal: float, range_semitones: float, *, upwards: bool
) -> tuple[float, float]:
    """The shift and widening that come nearest. `goal` is a natural log of hertz."""
    trial = TRIAL_SHIFT if upwards else -TRIAL_SHIFT
    start, moved = heard(0, 0), heard(trial, 0)
    slope = math.log(moved.hertz / start.hertz) / trial if start and moved else 0
    if start is None or slope < LEAST_SLOPE:
        return 0, 0
    wanted_range = min(range_semitones, WIDEST_RANGE_FACTOR * start.range_semitones)
    shift = widening = 0.0
    best, now = (math.inf, shift, widening), start
    for _ in progress(range(ROUNDS), "tuning the pitch", ROUNDS):
        shift += SHIFT_DAMPING * (goal - math.log(now.hertz)) / slope
        widening += WIDENING_DAMPING * (wanted_range - now.range_semitones) / max(start.range_semitones, 1) / slope
        widening = max(widening, (NARROWEST_RANGE_FACTOR - 1) / slope)
        if (result := heard(shift, widening)) is None:
            break
        now = result
        semitones_off = abs(goal - math.log(now.hertz)) * 12 / math.log(2)
        best = min(best, (semitones_off + RANGE_WEIGHT * abs(wanted_range - now.range_semitones), shift, widening))
    return best[1:]
