"""Spectral envelopes: a frame's timbre without its pitch. They are [bands, frames] of log amplitude."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from voxkiln.eval.acoustics.pitch import track_pitch
from voxkiln.runtime.audio.samples import Audio

BANDS = 48
# Bands are about linear below this and logarithmic above.
CORNER_HZ = 900
UNVOICED_HZ = 150.0
NOISE_QUANTILES, LEAST_SHARE_LEFT = (0.01, 0.04), 0.1


class Analyser:
    def __init__(self, sample_rate: int, longest_hop: int) -> None:
        self._sample_rate = sample_rate
        # Frames have to overlap by half to be put together again.
        self._size = max(512, 1 << (2 * longest_hop - 1).bit_length())
        self._window = torch.hann_window(self._size)
        place = torch.log1p(torch.linspace(0, sample_rate / 2, self._size // 2 + 1) / CORNER_HZ)
        self._to_bins = functional.relu(1 - (place[:, None] / place[-1] * (BANDS - 1) - torch.arange(BANDS)).abs())
        self._to_bands = (self._to_bins / self._to_bins.sum(dim=0).clamp(min=1e-6)).T

    def envelope(self, audio: Audio, hop: int) -> Tensor:
        """Smoothing over the spacing of the harmonics, twice, removes them."""
        spacing = torch.from_numpy(self._pitch(audio, hop)) * self._size / self._sample_rate
        power = _smoothed(_smoothed(self._spectrum(audio, hop).abs().square(), spacing), 0.7 * spacing)
        return self._to_bands @ (power + 1e-7).log() / 2

    def filtered(self, audio: Audio, hop: int, log_gain: Tensor) -> Tensor:
        """The phase is kept, so that a decoder can learn the result sample by sample."""
        padded = functional.pad(log_gain, (1, 1), mode="replicate")
        steady = (padded[:, :-2] + 2 * log_gain + padded[:, 2:]) / 4
        spectrum = self._spectrum(audio, hop) * (self._to_bins @ steady).exp()
        wave = torch.istft(spectrum, self._size, hop, window=self._window, length=len(audio) - hop // 2)
        return functional.pad(wave, (hop // 2, 0))

    def _spectrum(self, audio: Audio, hop: int) -> Tensor:
        """Frame n is centred on the middle of the nth hop."""
        wave = torch.from_numpy(audio)[hop // 2 :]
        spectrum = torch.stft(wave, self._size, hop, window=self._window, pad_mode="constant", return_complex=True)
        return spectrum[:, : len(audio) // hop]

    def _pitch(self, audio: Audio, hop: int) -> Audio:
        track = track_pitch(audio, self._sample_rate, hop)
        voiced = np.flatnonzero(track.voiced)
        if not len(voiced):
            return np.full(len(track.hertz), UNVOICED_HZ, np.float32)
        median = np.median(track.hertz[voiced])
        filled = np.interp(np.arange(len(track.hertz)), voiced, track.hertz[voiced])
        return np.asarray(filled.clip(0.6 * median, 1.7 * median), np.float32)


def without_noise(envelopes: Sequence[Tensor]) -> list[Tensor]:
    """Subtract the steady noise of the quietest frames, which would otherwise be learnt as timbre."""
    power = (2 * torch.cat(list(envelopes), dim=1)).exp()
    loudness = power.log().mean(dim=0)
    # Skip the very quietest frames: they are padding or digital silence, and not the room's noise.
    quiet = (loudness > loudness.quantile(NOISE_QUANTILES[0])) & (loudness <= loudness.quantile(NOISE_QUANTILES[1]))
    noise = power[:, quiet].sum(dim=1, keepdim=True) / quiet.sum().clamp(min=1)
    cleaned = torch.maximum(power - noise, LEAST_SHARE_LEFT * power).log() / 2
    return list(cleaned.split([envelope.shape[1] for envelope in envelopes], dim=1))


def cosine_basis(size: int) -> Tensor:
    """The orthonormal DCT, a row per coefficient. Low rows hold an envelope's broad shape."""
    basis = torch.cos(torch.pi / size * torch.outer(torch.arange(size), torch.arange(size) + 0.5))
    return functional.normalize(basis, dim=1)


def _smoothed(power: Tensor, widths: Tensor) -> Tensor:
    """A moving average along frequency, as wide as `widths` says for each frame."""
    margin = int(widths.max()) + 2
    mirrored = functional.pad(power.T.double(), (margin, margin), mode="reflect").T
    area = functional.pad(mirrored.cumsum(dim=0), (0, 0, 1, 0))

    def area_up_to(place: Tensor) -> Tensor:
        whole = place.floor().long()
        return torch.lerp(area.gather(0, whole), area.gather(0, whole + 1), place - whole)

    centres = torch.arange(len(power), dtype=torch.float64)[:, None] + margin + 0.5
    return ((area_up_to(centres + widths / 2) - area_up_to(centres - widths / 2)) / widths).clamp(min=0).float()
