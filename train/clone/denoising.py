"""Take a room's steady noise out of recordings, in the bands where it hides much of the speech.

A loss cannot see below the noise, so a fit to noisy recordings leaves a haze there, and the voice sounds like someone
else. Where the noise often hides the speech, that speech is usually far below it, and is best taken as near silence.
Where the noise seldom does, the speech is only just below it, and the recordings are best left as they are.
"""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from voxkiln.train.clone.room import Room
from voxkiln.train.clone.spectra import SIZE, power

# A cell of the spectrum is hidden if the mean of so many bins and steps around it is under this multiple of the noise.
NEIGHBOURS, HIDDEN_BELOW = (5, 3), 1.5
# A band is left alone if the first share of its speech is hidden, and is cut by the most decibels from the second on.
HIDDEN_SHARES, DEEPEST_DB = (0.1, 0.3), 25
BAND_BINS = 21


class Denoiser:
    """Spectral subtraction, with a floor for each frequency."""

    def __init__(self, room: Room, recordings: Sequence[Tensor]) -> None:
        self._noise = room.noise() + 1e-12
        hidden = [self._is_hidden(audio)[:, ~room.pauses(audio)] for audio in recordings]
        share = torch.cat(hidden, dim=1).float().mean(dim=1).nan_to_num()
        share = functional.avg_pool1d(share[None], BAND_BINS, 1, BAND_BINS // 2, count_include_pad=False)[0]
        depth = ((share - HIDDEN_SHARES[0]) / (HIDDEN_SHARES[1] - HIDDEN_SHARES[0])).clamp(0, 1)
        self._floor = 10 ** (-DEEPEST_DB * depth / 20)
        quiet = torch.fft.rfft(room.quiet)
        gains = functional.interpolate(self._floor[None, None], quiet.shape[1], mode="linear", align_corners=True)[0]
        # What is left of the room in the denoised recordings.
        self.room = replace(room, quiet=torch.fft.irfft(quiet * gains))

    def __call__(self, audio: Tensor) -> Tensor:
        window = torch.hann_window(SIZE)
        spectrum = torch.stft(audio, SIZE, window=window, return_complex=True)
        speech_share = 1 - HIDDEN_BELOW / self._over_the_noise(spectrum.abs().square())
        gains = torch.maximum(speech_share.clamp(min=0).sqrt(), self._floor[:, None])
        return torch.istft(spectrum * gains, SIZE, window=window, length=len(audio))

    def _is_hidden(self, audio: Tensor) -> Tensor:
        return self._over_the_noise(power(audio)) < HIDDEN_BELOW

    def _over_the_noise(self, spectrum: Tensor) -> Tensor:
        padding = NEIGHBOURS[0] // 2, NEIGHBOURS[1] // 2
        return functional.avg_pool2d((spectrum / self._noise)[None], NEIGHBOURS, 1, padding, count_include_pad=False)[0]
