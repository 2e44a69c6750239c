"""Which of the two decoders a run trains, and the module that trains it."""

from typing import Any

from voxkiln.runtime.errors import InputError
from voxkiln.train.loop.module import VitsModule
from voxkiln.train.loop.stepping import TrainingModule
from voxkiln.train.options import Training
from voxkiln.train.source_filter.generator import SourceFilterGenerator
from voxkiln.train.source_filter.module import SourceFilterModule
from voxkiln.train.vits.architecture import Architecture, DecoderKind
from voxkiln.train.vits.discriminators import Discriminators
from voxkiln.train.vits.generator import BaseGenerator, Generator


def decoder_for(options: Training, base: Architecture, *, protects: bool, can_go_on: bool) -> DecoderKind:
    """The decoder of a run from a base. `can_go_on` says whether a GPU has the base's posterior and discriminators."""
    if base.decoder == "source-filter":
        if options.decoder == "hifi-gan":
            raise InputError("The base has a source-filter decoder, and no HiFi-GAN to train. Leave decoder= out.")
        return "source-filter"
    obstacle = None
    if protects:
        obstacle = "would lose the speakers who have no recordings here. Add their recordings or base_speaker=NAME"
    elif base.hop_length % 4:
        obstacle = f"cannot have this base's frames of {base.hop_length} samples. Choose another base="
    if options.decoder == "auto":
        return "hifi-gan" if obstacle or can_go_on else "source-filter"
    if options.decoder == "source-filter" and obstacle:
        raise InputError(f"decoder=source-filter {obstacle}, or leave decoder= out.")
    return options.decoder


def module_for(generator: BaseGenerator, discriminators: Discriminators | None, *shared: Any) -> TrainingModule[Any]:
    """`shared` are the arguments of `TrainingModule`. With no `discriminators`, a HiFi-GAN gets new ones."""
    if isinstance(generator, SourceFilterGenerator):
        return SourceFilterModule(generator, *shared)
    assert isinstance(generator, Generator)
    return VitsModule(generator, discriminators or Discriminators(generator.size.discriminator_shrink), *shared)
