"""What the recordings hold that is not the speaker: a room's steady noise, and the edge of a file's bandwidth."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from voxkiln.train.clone.spectra import SIZE, STEP, frequencies, mel_bank, power

# The noise is measured on the quietest steps, which make up this share of all steps.
QUIET_SHARE = 0.04
# A step is part of a pause if its bands are on average less than this many times the noise, for this many steps.
PAUSE_RATIO, PAUSE_STEPS = 3, 7
# The bandwidth ends where the speech's spectrum has fallen this far below its level at 2 to 4 kHz.
CUT_OFF_DB = 35
# A resampler's filter starts to roll off at this fraction of that cut-off.
ROLL_OFF = 0.94
LOWEST_BANDWIDTH_HZ, HIGHEST_BANDWIDTH_HZ = 3000, 11_000


@dataclass(frozen=True)
class Room:
    # [places, samples], each centred on one of the quietest steps.
    quiet: Tensor
    bandwidth_hz: float

    @classmethod
    def of(cls, recordings: Sequence[Tensor], longest_window: int = 2048) -> Self:
        audio = torch.cat([*recordings])
        spectrum = torch.cat([power(part) for part in audio.split(1000 * STEP) if len(part) > SIZE], dim=1)
        level = (_bands() @ spectrum + 1e-9).log().mean(dim=0)
        quietest = level.argsort(stable=True)[: max(1, round(QUIET_SHARE * len(level)))]
        windows = functional.pad(audio, (longest_window // 2,) * 2).unfold(0, longest_window, STEP)
        return cls(windows[quietest], _bandwidth(spectrum.mean(dim=1)))

    def noise(self, size: int = SIZE, window: int | None = None) -> Tensor:
        """The noise's mean power spectrum, [bins, 1], on the scale that `power` gives for the same arguments."""
        length = window or size
        middle = self.quiet.narrow(1, (self.quiet.shape[1] - length) // 2, length)
        spectra: Tensor = torch.fft.rfft(middle * torch.hann_window(length), size).abs().square()
        return spectra.mean(dim=0)[:, None]

    def sound(self, samples: int) -> Tensor:
        """Random noise with the room's spectrum and level. It is the same at every call."""
        size = self.quiet.shape[1]
        white = torch.fft.rfft(torch.randn(samples, generator=torch.Generator().manual_seed(0)))
        gains = self.noise(size).T / torch.hann_window(size).square().sum()
        gains = functional.interpolate(gains[None], len(white), mode="linear", align_corners=True)[0, 0].sqrt()
        shaped: Tensor = torch.fft.irfft(white * gains, samples)
        return shaped

    def pauses(self, audio: Tensor) -> Tensor:
        """For each step, whether nothing but the room is heard."""
        ratio = (_bands() @ power(audio) / (_bands() @ self.noise() + 1e-6)).mean(dim=0)
        loud = (functional.avg_pool1d(ratio[None], 3, 1, 1) >= PAUSE_RATIO).float()
        # A quiet stretch that is shorter than the window, such as a stop's closure, is no pause.
        middles = 1 - functional.max_pool1d(loud, PAUSE_STEPS, 1, PAUSE_STEPS // 2)
        return functional.max_pool1d(middles, PAUSE_STEPS, 1, PAUSE_STEPS // 2)[0] > 0


def _bands() -> Tensor:
    return mel_bank(SIZE, 40, 60, 7000)


def _bandwidth(mean_power: Tensor) -> float:
    hertz = frequencies()
    usual = mean_power[(hertz > 2000) & (hertz < 4000)].median()
    heard = hertz[mean_power >= usual * 10 ** (-CUT_OFF_DB / 10)]
    return float((ROLL_OFF * heard.max()).clamp(LOWEST_BANDWIDTH_HZ, HIGHEST_BANDWIDTH_HZ).round())
