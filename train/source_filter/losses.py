"""The losses on the sound. No scorer takes part in them."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from voxkiln.runtime.audio.measures import mel_filters

# A short window sees a stop's burst and each pulse, and a long one sees the harmonics.
MEL_BANDS = {256: 32, 1024: 80}
# About 70 dB under full scale. Anything quieter counts as silence.
FLOOR = 3e-4
# Contrast is matched in this share of the bins, since many recordings have nothing above it.
CONTRASTED_SHARE = 0.34


class SoundLosses(nn.Module):
    def __init__(self, sample_rate: int) -> None:
        super().__init__()
        self.resolutions = nn.ModuleList(_Resolution(sample_rate, *sizes) for sizes in MEL_BANDS.items())

    def forward(self, real: Tensor, generated: Tensor) -> dict[str, Tensor]:
        """Scalars, from two waveforms of [batch, 1, samples].

        A regression averages over all the ways to say a sound, and the average is blurred. `contrast` asks that each
        band change as much as the recording's does, from frame to frame and from its neighbour.
        """
        losses: dict[str, list[Tensor]] = {"mel": [], "spectral": [], "contrast": []}
        for size, resolution in zip(MEL_BANDS, self.resolutions, strict=True):
            (ours, our_mels), (theirs, their_mels) = resolution(generated), resolution(real)
            losses["mel"].append(functional.l1_loss(our_mels, their_mels))
            losses["spectral"].append(functional.l1_loss(ours.sqrt(), theirs.sqrt()))
            low = [(each[:, : int(CONTRASTED_SHARE * size)] + FLOOR).log() for each in (ours, theirs)]
            for left, right in (low, (our_mels, their_mels)):
                losses["contrast"].append(functional.l1_loss(_contrast(left), _contrast(right)))
        return {name: torch.stack(each).mean() for name, each in losses.items()}


class _Resolution(nn.Module):
    window: Tensor
    bank: Tensor

    def __init__(self, sample_rate: int, size: int, bands: int) -> None:
        super().__init__()
        self.size = size
        self.register_buffer("window", torch.hann_window(size) / size**0.5, persistent=False)
        bank = torch.tensor(mel_filters(sample_rate, size, bands))
        self.register_buffer("bank", bank / bank.sum(dim=1, keepdim=True).clamp(min=1e-9), persistent=False)

    def forward(self, audio: Tensor) -> tuple[Tensor, Tensor]:
        """Magnitudes, and log mels."""
        spectrum = torch.stft(audio[:, 0], self.size, self.size // 4, window=self.window, return_complex=True)
        magnitudes = (spectrum.real.square() + spectrum.imag.square() + 1e-8 / self.size).sqrt()
        return magnitudes, (self.bank @ magnitudes + FLOOR).log()


def _contrast(log_spectra: Tensor) -> Tensor:
    """For each band, the log of its mean change across frequency and across time."""
    return (torch.cat([log_spectra.diff(dim=axis).abs().mean(dim=(0, 2)) for axis in (1, 2)]) + 0.01).log()
