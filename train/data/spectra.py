"""The spectrograms that VITS is trained on: one frame per hop, not centred."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from voxkiln.runtime.audio.measures import mel_filters
from voxkiln.train.vits.architecture import FFT_SIZE

MEL_BANDS = 80


class Spectra(nn.Module):
    window: Tensor
    filters: Tensor

    def __init__(self, sample_rate: int, hop_length: int) -> None:
        super().__init__()
        self.hop_length = hop_length
        self.register_buffer("window", torch.hann_window(FFT_SIZE), persistent=False)
        self.register_buffer("filters", torch.tensor(mel_filters(sample_rate, FFT_SIZE, MEL_BANDS)), persistent=False)

    def linear(self, audio: Tensor, frame_counts: Tensor | None = None) -> Tensor:
        """[batch, 1, samples] to magnitudes of [batch, bins, samples // hop].

        With `frame_counts` [batch], each clip is mirrored at its own end, so that its batch makes no difference to it.
        """
        margin, samples = FFT_SIZE - self.hop_length, audio.shape[2]
        if frame_counts is None:
            padded = functional.pad(audio.float(), (margin // 2, margin - margin // 2), mode="reflect")[:, 0]
        else:
            positions = (torch.arange(samples + margin, device=audio.device) - margin // 2).abs()
            last = frame_counts[:, None] * self.hop_length - 1
            padded = audio[:, 0].float().gather(1, (last - (last - positions).abs()).clamp(min=0))
        spectrum = torch.stft(padded, FFT_SIZE, self.hop_length, window=self.window, center=False, return_complex=True)
        return (torch.view_as_real(spectrum).square().sum(dim=-1) + 1e-6).sqrt()

    def log_mel(self, linear: Tensor) -> Tensor:
        return (self.filters @ linear).clamp(min=1e-5).log()
