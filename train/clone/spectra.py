"""Power spectra and filter banks at Kokoro's rate. Every spectrum is [bins, steps]."""

from functools import cache

import librosa
import torch
from torch import Tensor

from voxkiln.runtime.engines.kokoro.package import SAMPLE_RATE

# A duration counts frames. Pitch and energy have a value for each step, which is half a frame.
FRAME, STEP = 600, 300
# The default FFT size.
SIZE = 1024


def power(audio: Tensor, size: int = SIZE, hop: int = STEP, window: int | None = None) -> Tensor:
    """Column n is centred on sample n * hop."""
    taper = torch.hann_window(window or size, device=audio.device)
    spectrum = torch.stft(audio, size, hop, len(taper), taper, return_complex=True)
    return torch.view_as_real(spectrum).square().sum(dim=-1)[:, : len(audio) // hop]


def frequencies(size: int = SIZE) -> Tensor:
    return torch.fft.rfftfreq(size, 1 / SAMPLE_RATE)  # type: ignore[no-any-return]


@cache
def mel_bank(size: int, bands: int, lowest_hz: float, highest_hz: float) -> Tensor:
    return torch.from_numpy(
        librosa.filters.mel(sr=SAMPLE_RATE, n_fft=size, n_mels=bands, fmin=lowest_hz, fmax=highest_hz)
    )
