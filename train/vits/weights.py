"""Weight normalisation is a training device. Everywhere else a convolution has one plain weight."""

import re
from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn.utils.parametrizations import weight_norm

_NORMALISED = re.compile(r"(^|\.)(in_layers|res_skip_layers|cond_layer|ups|resblocks|discriminators)(\.|$)")
# The magnitude's and the direction's suffix, in older and newer torch.
_SPELLINGS = (("weight_g", "weight_v"), ("parametrizations.weight.original0", "parametrizations.weight.original1"))


def add_weight_norm(network: nn.Module) -> None:
    """On the layers where VITS has it. What the network computes does not change."""
    for name, layer in list(network.named_modules()):
        if isinstance(layer, nn.Conv1d | nn.ConvTranspose1d | nn.Conv2d) and _NORMALISED.search(name):
            weight_norm(layer)


def fold_weight_norm(state: Mapping[str, Tensor]) -> dict[str, Tensor]:
    folded = dict(state)
    for magnitude, direction in _SPELLINGS:
        for layer in [name.removesuffix(magnitude) for name in state if name.endswith(magnitude)]:
            if layer + direction in state:
                pair = folded.pop(layer + direction).float(), folded.pop(layer + magnitude).float()
                folded[layer + "weight"] = torch._weight_norm(*pair, 0)
    return folded


def plain_name(parameter: str) -> str:
    """The weight that a normalised parameter is part of."""
    return re.sub(r"parametrizations\.weight\.original\d$", "weight", parameter)
