"""A recording's own pitch and energy, in the units of Kokoro's predictors, with the room's noise taken out."""

import math
from functools import cache

import librosa
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from voxkiln.runtime.engines.kokoro.package import SAMPLE_RATE
from voxkiln.train.clone.room import Room
from voxkiln.train.clone.spectra import frequencies, power

SIZE, ENERGY_WINDOW = 2048, 1200
# What Kokoro predicts for a pause.
SILENT_ENERGY = -9.0
LOWEST_HZ, HIGHEST_HZ, CANDIDATES_PER_OCTAVE = 55, 520, 96
PERIODS_IN_A_WINDOW = 3.2
# Only harmonics below this frequency are used, since any change of pitch blurs the higher harmonics.
HARMONICS_BELOW_HZ = 2500
# A step is voiced where its autocorrelation is higher than this. Changing between the two states has a cost too.
VOICED_ABOVE, VOICING_COST = 0.42, 0.3
# Every multiple of the period correlates as well as the period does, so each octave up adds this to the score.
OCTAVE_BONUS = 0.03


def energy_of(audio: Tensor, room: Room) -> Tensor:
    """StyleTTS 2's measure of energy, which Kokoro was trained on."""
    speech = power(audio, SIZE, window=ENERGY_WINDOW) - room.noise(SIZE, ENERGY_WINDOW)
    energy: Tensor = ((_energy_bank() @ speech).clamp(min=0) + 1e-5).norm(dim=0).log() + 0.3
    return energy


@cache
def _energy_bank() -> Tensor:
    # StyleTTS 2 builds this bank for 16 kHz, and applies it to audio at 24 kHz.
    return torch.from_numpy(librosa.filters.mel(sr=16_000, n_fft=SIZE, n_mels=80, htk=True, norm=None))


def pitch_of(audio: Tensor, room: Room, lowest_hz: float = LOWEST_HZ, highest_hz: float = HIGHEST_HZ) -> Tensor:
    """The pitch in hertz, or 0 at unvoiced steps. It is the best path through autocorrelations (Boersma, 1993).

    librosa's pYIN is not used, because it marks whole vowels as unvoiced.
    """
    window = min(SIZE, round(PERIODS_IN_A_WINDOW * SAMPLE_RATE / lowest_hz))
    octaves = torch.arange(round(CANDIDATES_PER_OCTAVE * math.log2(highest_hz / lowest_hz))) / CANDIDATES_PER_OCTAVE
    candidates, hertz = lowest_hz * 2**octaves, frequencies(SIZE)
    hertz = hertz[hertz < HARMONICS_BELOW_HZ]
    # The cosine transform of a power spectrum is its autocorrelation, here at each candidate's own period.
    cosines = (2 * math.pi * hertz[:, None] / candidates).cos()
    of_the_window = torch.fft.rfft(torch.hann_window(window), SIZE).abs().square()[: len(hertz)]
    of_the_window[0] /= 2

    weights = ((hertz > 0.8 * lowest_hz) / (1 + (hertz / 1000) ** 2))[:, None]
    noise = weights * room.noise(SIZE, window)[: len(hertz)]
    speech = (weights * power(audio, SIZE, window=window)[: len(hertz)] - 2 * noise).clamp(min=0)
    # The floor keeps what is left of the noise, and the faintest sounds, from counting as voiced.
    total = speech.sum(dim=0) + noise.sum() / 2 + 1e-4 * speech.sum(dim=0).quantile(0.9) + 1e-12
    correlation = speech.T @ cosines / total[:, None] / (of_the_window @ cosines / of_the_window.sum())
    scores = torch.cat(
        [correlation.clamp(max=1) + OCTAVE_BONUS * octaves, torch.full((len(total), 1), VOICED_ABOVE)], 1
    )

    jumps = (octaves[:, None] - octaves).abs()
    costs = torch.nn.functional.pad(0.6 * jumps + 3 * jumps**2, (0, 1, 0, 1), value=VOICING_COST)
    costs[-1, -1] = 0
    return torch.cat([candidates, torch.zeros(1)])[_best_path(scores.numpy(), costs.numpy())]


def _best_path(scores: NDArray[np.float32], costs: NDArray[np.float32]) -> list[int]:
    """Viterbi's algorithm, over [steps, states] of scores and the [states, states] costs of moving."""
    best, origins = scores[0], []
    for row in scores[1:]:
        reached = best - costs
        origins.append(reached.argmax(axis=1))
        best = reached.max(axis=1) + row
    path = [int(best.argmax())]
    for origin in reversed(origins):
        path.append(int(origin[path[-1]]))
    return path[::-1]
