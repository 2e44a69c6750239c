"""Set a voice's pitch by editing weights. Minutes of training do not teach a decoder new pitches.

The prior is pushed along the direction that raises pitch, as far as the voice's own range allows. One upsampler's
stride makes up the remaining change, by playing everything faster or slower.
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
# The median can be moved as far as this percentile of the voice's pitches, at either end.
TAIL_PERCENT = 2
RIDGE_PENALTY = 30.0
ROUNDS = 4
NARROWEST_RANGE_FACTOR, WIDEST_RANGE_FACTOR = 0.5, 2.2
# A trial shift measures how much the pitch follows the prior. Below the least slope, the prior is left alone.
TRIAL_SHIFT, LEAST_SLOPE = 1.5, 0.01
# Steps are damped, since pitch and range both respond more steeply further from the start.
SHIFT_DAMPING, WIDENING_DAMPING = 0.8, 0.6
# The cost of a semitone's error in the range, relative to a semitone's error in the median.
RANGE_WEIGHT = 0.5


@dataclass(frozen=True)
class PitchControl:
    """A linear model of how a voice's pitch depends on its prior. Pitches are natural logs of hertz."""

    # The change of the prior that goes with one unit of pitch.
    direction: Tensor
    # Predicts a frame's pitch, less the average, from its prior mean less `centre`.
    weights: Tensor
    centre: Tensor
    median: float
    lowest: float
    highest: float


def find_pitch_control(generator: Generator, sentences: Sequence[Ids], sample_rate: int) -> PitchControl:
    """At full noise scale, the pitch varies enough to show which direction of the prior raises it."""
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
    return PitchControl(
        direction=(change @ noise) / change.square().sum().clamp(min=1e-6) * std.mean(dim=0),
        weights=torch.linalg.solve(x.T @ x + RIDGE_PENALTY * torch.eye(x.shape[1]), x.T @ change),
        centre=mean.mean(dim=0),
        median=median,
        lowest=lowest,
        highest=highest,
    )


def stride_for(control: PitchControl, stride: int, hertz: float) -> int:
    """The stride nearest to the base's that leaves a remaining pitch change which the prior can make."""

    def cost(candidate: int) -> tuple[float, int]:
        left = math.log(hertz * candidate / stride)
        return max(0, left - control.highest, control.lowest - left), abs(candidate - stride)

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
    """Edits a voice's prior in place. Each `set` starts again from the original weights."""

    def __init__(self, generator: Generator, control: PitchControl) -> None:
        projection, channels = generator.enc_p.proj, generator.size.latent_channels
        assert projection is not None and projection.bias is not None
        self._control = control
        self._weight, self._bias = projection.weight[:channels, :, 0], projection.bias[:channels]
        self._original = self._weight.clone(), self._bias.clone()

    def set(self, shift: float, widening: float) -> None:
        # mean + direction * (shift + widening * predicted pitch) is linear, so it folds into the projection.
        control, (weight, bias) = self._control, self._original
        offset = shift + widening * control.weights @ (bias - control.centre)
        self._bias.copy_(bias + control.direction * offset)
        self._weight.copy_(weight + widening * torch.outer(control.direction, control.weights @ weight))


def push_prior(
    generator: Generator,
    control: PitchControl,
    sentences: Sequence[Ids],
    scales: Scales,
    sample_rate: int,
    hertz: float,
    range_semitones: float,
) -> tuple[float, float]:
    """Change the voice in place to speak at that median and range. Returns the shift and widening that did it."""
    prior = Prior(generator, control)

    def heard(shift: float, widening: float) -> VoicePitch | None:
        prior.set(shift, widening)
        utterances = (utterance.audio for utterance in narrate_each(generator, sentences, scales))
        return voice_pitch(utterances, sample_rate)

    goal = min(max(math.log(hertz), control.lowest), control.highest)
    prior.set(*(best := search(heard, goal, range_semitones, upwards=goal >= control.median)))
    return best


def search(
    heard: Callable[[float, float], VoicePitch | None], goal: float, range_semitones: float, *, upwards: bool
) -> tuple[float, float]:
    """The shift and widening that come nearest to the wanted pitch and range. `goal` is a natural log of hertz."""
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
