"""A voice's weights and description, whatever kind of file they came from."""

from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import Tensor, nn

from voxkiln.runtime.engines.vits.voice import Voice
from voxkiln.runtime.errors import InputError
from voxkiln.train.source_filter.generator import SourceFilterGenerator
from voxkiln.train.vits.architecture import Architecture
from voxkiln.train.vits.generator import TRAINING_ONLY, BaseGenerator, Generator


def generator_of(size: Architecture, sample_rate: int) -> BaseGenerator:
    return SourceFilterGenerator(size, sample_rate) if size.decoder == "source-filter" else Generator(size)


@dataclass(frozen=True)
class Pretrained:
    path: Path
    size: Architecture
    voice: Voice
    # Plain weights, without weight norm.
    generator: dict[str, Tensor]
    discriminators: dict[str, Tensor] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if (highest := max(self.voice.symbols.values())) >= self.size.symbols:
            raise InputError(
                f"{self.path} has {self.size.symbols} symbols, but its JSON uses id {highest}. "
                "Use the JSON that came with it."
            )

    def speaking_generator(self) -> BaseGenerator:
        generator = generator_of(self.size, self.voice.sample_rate)
        self.load_into(generator, self.generator, optional=TRAINING_ONLY)
        return generator.eval()

    def load_into(self, network: nn.Module, weights: dict[str, Tensor], optional: tuple[str, ...] = ()) -> set[str]:
        """Returns the names that were absent. Any other mismatch is refused by name."""
        wanted = network.state_dict()
        for name, tensor in wanted.items():
            if name not in weights:
                if not name.startswith(optional):
                    raise InputError(f"{self.path} lacks the tensor {name}, so it is not a Piper-style VITS voice.")
            elif weights[name].shape != tensor.shape:
                shapes = f"{list(weights[name].shape)} where {list(tensor.shape)} is expected"
                raise InputError(f"{self.path}: {name} is {shapes}, so it is not a Piper-style VITS voice.")
            elif not torch.isfinite(weights[name]).all():
                raise InputError(f"{self.path}: {name} is not finite. Use an earlier checkpoint.")
        if extra := sorted(weights.keys() - wanted.keys()):
            raise InputError(f"{self.path} has the tensor {extra[0]}, which a Piper-style VITS voice does not.")
        network.load_state_dict(weights, strict=False)
        return wanted.keys() - weights.keys()
