"""Filter the pulses and the noise, each by a minimum-phase filter that changes twice in a frame.

A step is half a frame. Each step windows a frame's length of the source, multiplies its spectrum by the filter's, and
adds the result to the output. Training does this with FFTs. An exported graph does it with convolutions, since
several runtimes have no FFT.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

# A filter is given as log gains at this many frequencies, which are evenly spaced in mels.
PULSE_BANDS, NOISE_BANDS = 100, 48
BANDS = PULSE_BANDS + NOISE_BANDS
MEL_BREAK_HZ = 1000
# The length of a spectrum, in frames. The window takes one, and the others hold the filter's ringing.
SPECTRUM_FRAMES = 3
# A predicted filter is an average, with formants that are broader than any real one's. So speech deepens each band's
# difference from its neighbours by this share, as the postfilters of speech codecs do.
SHARPENING = 0.35
# The neighbours lie within this share of the bands, to either side.
NEIGHBOURHOOD = 0.1


class Filters(nn.Module):
    window: Tensor
    # [plain or sharpened, log gain or phase, bins, bands, 1].
    for_pulses: Tensor
    for_noise: Tensor

    def __init__(self, sample_rate: int, hop: int) -> None:
        super().__init__()
        self.hop, self.size = hop, SPECTRUM_FRAMES * hop
        self.register_buffer("window", torch.hann_window(hop), persistent=False)
        for name, bands in (("for_pulses", PULSE_BANDS), ("for_noise", NOISE_BANDS)):
            responses = _responses(bands, sample_rate, self.size)
            both = torch.stack([responses, responses @ _sharpening(bands)])
            self.register_buffer(name, both[..., None], persistent=False)

    def forward(self, gains: Tensor, excitation: Tensor) -> Tensor:
        """[batch, BANDS, 2 * frames] and [batch, 2 * hop, frames] to a waveform of [batch, 1, frames * hop].

        Training sees no sharpening, which it would learn to undo.
        """
        real, imaginary = [], []
        each = (gains.split([PULSE_BANDS, NOISE_BANDS], dim=1), (self.for_pulses, self.for_noise))
        for bands, responses, source in zip(*each, excitation.split(self.hop, dim=1), strict=True):
            log_gain, phase = (functional.conv1d(bands, response) for response in responses[int(not self.training)])
            gain = log_gain.exp()
            cosine, sine = gain * phase.cos(), gain * phase.sin()
            left, right = self.spectrum(source)
            real.append(left * cosine - right * sine)
            imaginary.append(left * sine + right * cosine)
        return self.waveform(real[0] + real[1], imaginary[0] + imaginary[1])

    def spectrum(self, source: Tensor) -> tuple[Tensor, Tensor]:
        """[batch, hop, frames] to real and imaginary parts, each [batch, bins, 2 * frames]."""
        signal = functional.pad(source.transpose(1, 2).flatten(1), (self.hop // 4,) * 2)
        found = torch.fft.rfft(signal.unfold(1, self.hop, self.hop // 2) * self.window, self.size).transpose(1, 2)
        return found.real.contiguous(), found.imag.contiguous()

    def waveform(self, real: Tensor, imaginary: Tensor) -> Tensor:
        step = self.hop // 2
        pieces = torch.fft.irfft(torch.complex(real, imaginary).transpose(1, 2), self.size).split(step, dim=2)
        shifted = [
            functional.pad(piece.flatten(1), (index * step, self.size - (index + 1) * step))
            for index, piece in enumerate(pieces)
        ]
        return sum(shifted[1:], shifted[0])[:, None, step // 2 : step // 2 + real.shape[2] * step]

    def gains_of(self, log_spectrum: Tensor) -> Tensor:
        """The [BANDS] log gains that follow a log spectrum with any number of bins."""
        weights = torch.cat([self.for_pulses[0, 0, :, :, 0], self.for_noise[0, 0, :, :, 0]], dim=1)
        spectrum = functional.interpolate(log_spectrum[None, None], len(weights), mode="linear", align_corners=True)
        return spectrum[0, 0] @ weights / weights.sum(dim=0).clamp(min=1e-6)


class ConvolvedFilters(Filters):
    """The same result, from convolutions alone."""

    analysis: Tensor
    synthesis: Tensor

    def __init__(self, sample_rate: int, hop: int) -> None:
        super().__init__(sample_rate, hop)
        # Each sample of a frame reaches four steps, and each bin of a step reaches `size` samples.
        impulses = functional.pad(torch.eye(hop)[:, :, None], (1, 1))
        analysis = torch.cat(super().spectrum(impulses), dim=1)[:, :, 1:5]
        self.register_buffer("analysis", analysis.contiguous(), persistent=False)
        bins = torch.eye(self.size // 2 + 1)
        synthesis = torch.fft.irfft(torch.cat([bins, 1j * bins]), self.size)
        # The zeros in front centre the kernel, so that the output has exactly the input's frames.
        self.register_buffer("synthesis", functional.pad(synthesis, (self.size - hop, 0))[:, None], persistent=False)

    def spectrum(self, source: Tensor) -> tuple[Tensor, Tensor]:
        real, imaginary = functional.conv_transpose1d(source, self.analysis, None, 2, 1).split(self.size // 2 + 1, 1)
        return real, imaginary

    def waveform(self, real: Tensor, imaginary: Tensor) -> Tensor:
        both, padding = torch.cat([real, imaginary], dim=1), self.size - self.hop + self.hop // 4
        return functional.conv_transpose1d(both, self.synthesis, None, self.hop // 2, padding)


def _responses(bands: int, sample_rate: int, size: int) -> Tensor:
    """[2, bins, bands]: what each band's log gain adds to the filter's log gain, and to its phase."""
    mels = np.log1p(np.fft.rfftfreq(size, 1 / sample_rate) / MEL_BREAK_HZ)
    log_gains = np.stack([np.interp(mels, np.linspace(0, mels[-1], bands), band) for band in np.eye(bands)])
    # A filter has minimum phase if its cepstrum is causal.
    cepstra = np.fft.irfft(log_gains)
    cepstra[:, 1 : size // 2] *= 2
    cepstra[:, size // 2 + 1 :] = 0
    return torch.tensor(np.stack([log_gains.T, np.fft.rfft(cepstra).imag.T]), dtype=torch.float32)


def _sharpening(bands: int) -> Tensor:
    """[bands, bands], from log gains to sharper ones."""
    places = torch.arange(bands)
    near = ((places[:, None] - places).abs() <= NEIGHBOURHOOD * bands).float()
    return (1 + SHARPENING) * torch.eye(bands) - SHARPENING * near / near.sum(dim=1, keepdim=True)
