"""Train the decoder's later stages to give the converted audio directly."""

import torch
from torch import Tensor
from torch.nn import functional

from voxkiln.eval.side_by_side import core_pool
from voxkiln.runtime.console import progress
from voxkiln.runtime.errors import CheckFailed
from voxkiln.train.data.spectra import Spectra
from voxkiln.train.vits.decoder import Decoder

# Each micro-batch gets a core. There are two on any machine, so that the result does not depend on the cores.
MICRO_BATCHES, CROPS, CROP_FRAMES, MARGIN_FRAMES = 2, 2, 16, 2
RATE, WARM_UP_STEPS, LAST_RATE_SHARE, LARGEST_GRADIENT, AVERAGING = 4e-4, 20, 0.05, 50.0, 0.98
MEL_WEIGHT, SPECTRUM_WEIGHT, WINDOWS, COMPRESSION = 15.0, 40.0, (256, 1024), 0.3


def retune(decoder: Decoder, inputs: Tensor, audio: Tensor, spectra: Spectra, steps: int) -> None:
    """`inputs` is the first stage's output as [channels, frames, samples a frame], and `audio` is [frames, hop]."""
    later = [*decoder.ups[1:], *decoder.resblocks[decoder.blocks_per_stage :], decoder.conv_post]
    weights = [weight.requires_grad_() for layer in later for weight in layer.parameters()]
    averages = [weight.detach().clone() for weight in weights]
    optimizer = torch.optim.Adam(weights, RATE, betas=(0.9, 0.99), fused=True)
    margin, offsets = MARGIN_FRAMES * spectra.hop_length, torch.arange(-MARGIN_FRAMES, CROP_FRAMES + MARGIN_FRAMES)

    def gradients(frames: Tensor) -> tuple[Tensor, ...]:
        with torch.enable_grad():
            made = decoder.later_stages(inputs[:, frames].flatten(2).transpose(0, 1))[..., margin:-margin]
            loss = _distance(spectra, made, audio[frames].flatten(1)[:, None, margin:-margin])
            return torch.autograd.grad(loss / MICRO_BATCHES, weights)

    with core_pool() as pool:
        for step in progress(range(steps), "retuning the decoder", steps):
            batches = (torch.randint(len(audio), (MICRO_BATCHES, CROPS, 1)) + offsets) % len(audio)
            for weight, first, *others in zip(weights, *pool.map(gradients, batches), strict=True):
                weight.grad = sum(others, first).contiguous()
            if not torch.nn.utils.clip_grad_norm_(weights, LARGEST_GRADIENT).isfinite():
                raise CheckFailed(f"Retuning diverged at step {step}. Choose another base=.")
            falling = max(LAST_RATE_SHARE, 2 * (1 - step / steps))
            optimizer.param_groups[0]["lr"] = RATE * min(1, (step + 1) / WARM_UP_STEPS, falling)
            optimizer.step()
            torch._foreach_lerp_(averages, weights, 1 - AVERAGING)
    torch._foreach_copy_(weights, averages)


def _distance(spectra: Spectra, made: Tensor, wanted: Tensor) -> Tensor:
    """The complex term holds the phase in place. With magnitudes alone the decoder drifts into steady tones."""
    mel = functional.l1_loss(spectra.log_mel(spectra.linear(made)), spectra.log_mel(spectra.linear(wanted)))
    errors = []
    for window in WINDOWS:
        for ours, theirs in zip(_compressed(made, window), _compressed(wanted, window), strict=True):
            errors.append(torch.linalg.vector_norm(ours - theirs) / torch.linalg.vector_norm(theirs))
    return MEL_WEIGHT * mel + SPECTRUM_WEIGHT * torch.stack(errors).sum() / len(WINDOWS)


def _compressed(audio: Tensor, window: int) -> tuple[Tensor, Tensor]:
    """The complex spectrum and its magnitude, with loud and quiet bins brought closer."""
    spectrum = torch.stft(audio[:, 0], window, window // 4, window=torch.hann_window(window), return_complex=True)
    parts = torch.view_as_real(spectrum)
    magnitude = (parts.square().sum(dim=-1, keepdim=True) + 1e-8).sqrt()
    compressed = magnitude**COMPRESSION
    return parts * (compressed / magnitude), compressed
