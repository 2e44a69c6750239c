"""VITS's losses, and one more against the buzz that a mel loss alone leads to."""

from collections.abc import Sequence

import torch
from torch import Tensor

from voxkiln.train.data.spectra import Spectra
from voxkiln.train.vits.discriminators import FeatureMaps

WEIGHTS = {"mel": 45.0, "kl": 1.0, "duration": 1.0, "adversarial": 1.0, "features": 2.0}


def reconstruction_losses(spectra: Spectra, real: Tensor, generated: Tensor) -> dict[str, Tensor]:
    """Scalars, from two waveforms of [batch, 1, samples].

    Mel bands blur harmonics, so a buzz at the frame rate can lower `mel`. It cannot lower `spectral`.
    """
    target, output = spectra.linear(real), spectra.linear(generated)
    return {
        "mel": (spectra.log_mel(output) - spectra.log_mel(target)).abs().mean(),
        # The floor keeps a batch of near-silent segments from dwarfing every other loss.
        "spectral": ((output - target).square().mean() / target.square().mean().clamp(min=0.1)).sqrt(),
    }


def discriminator_loss(real: Sequence[FeatureMaps], generated: Sequence[FeatureMaps]) -> Tensor:
    pairs = zip(real, generated, strict=True)
    return torch.stack(
        [(1 - true[-1].float()).square().mean() + fake[-1].float().square().mean() for true, fake in pairs]
    ).sum()


def adversarial_losses(real: Sequence[FeatureMaps], generated: Sequence[FeatureMaps]) -> dict[str, Tensor]:
    layers = (pair for feature_maps in zip(real, generated, strict=True) for pair in zip(*feature_maps, strict=True))
    return {
        "adversarial": torch.stack([(1 - fake[-1].float()).square().mean() for fake in generated]).sum(),
        "features": torch.stack(
            [(true.detach() - fake).abs().mean(dtype=torch.float32) for true, fake in layers]
        ).sum(),
    }
