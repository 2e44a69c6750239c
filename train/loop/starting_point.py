"""The networks and the voice that a run begins with: new, from a base voice, or from its own checkpoint."""

from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from voxkiln.runtime.engines.vits.voice import Voice
from voxkiln.runtime.errors import InputError
from voxkiln.train.data.alphabet import voice_for
from voxkiln.train.data.prepared import Prepared
from voxkiln.train.importing.files import SourceFiles
from voxkiln.train.importing.from_checkpoint import OWN_KEY, checkpoint_voice, load_checkpoint
from voxkiln.train.importing.pretrained import Pretrained
from voxkiln.train.importing.reading import read_source
from voxkiln.train.loop.defaults import GIB
from voxkiln.train.loop.record import TrainingRecord
from voxkiln.train.vits.architecture import Architecture
from voxkiln.train.vits.discriminators import Discriminators
from voxkiln.train.vits.generator import SPEAKER_WEIGHTS, TRAINING_ONLY, Generator

EMBEDDING, SPEAKER_TABLE = "enc_p.emb.weight", "emb_g.weight"
# A weight, its gradient and Adam's two moments.
BYTES_PER_PARAMETER = 16


@dataclass(frozen=True)
class StartingPoint:
    generator: Generator
    discriminators: Discriminators
    voice: Voice
    record: TrainingRecord


def from_scratch(size: Architecture, data: Prepared, identity: str, memory: int) -> StartingPoint:
    voice = voice_for(data, None)
    size = _with_room_for(voice, size)
    with torch.device("meta"):
        parameters = sum(parameter.numel() for parameter in Generator(size).parameters())
    if parameters * BYTES_PER_PARAMETER > memory:
        raise InputError(
            f"This model has {parameters / 1e6:,.0f} million parameters, which take "
            f"{parameters * BYTES_PER_PARAMETER / GIB:,.0f} GiB to train, and the device has {memory / GIB:.0f}. "
            "Lower the sizes under model., or choose model=medium."
        )
    return StartingPoint(
        Generator(size), Discriminators(size.discriminator_shrink), voice, new_record(data, identity, None)
    )


def from_base(base: Path, discriminator_shrink: int, data: Prepared, identity: str) -> StartingPoint:
    source = read_source(base)
    if source.size.speakers > 1 and not data.speakers:
        raise InputError(f"{source.path} has {source.size.speakers} speakers. Choose a base with one, like the corpus.")
    voice = voice_for(data, source.voice)
    size = _with_room_for(voice, source.size)
    if not source.discriminators:
        size = size.model_copy(update={"discriminator_shrink": discriminator_shrink})

    generator, discriminators = Generator(size), Discriminators(size.discriminator_shrink)
    initial = generator.state_dict()
    weights = source.generator | _speaker_weights(source, voice, initial)
    weights[EMBEDDING] = torch.cat([source.generator[EMBEDDING], initial[EMBEDDING][source.size.symbols :]])
    record = new_record(data, identity, SourceFiles(base).origin.name)
    record.fresh = sorted(source.load_into(generator, weights, optional=TRAINING_ONLY))
    record.fresh_discriminators = not source.discriminators
    record.frozen = bool(record.fresh)
    if source.discriminators:
        source.load_into(discriminators, source.discriminators)
    return StartingPoint(generator, discriminators, voice, record)


def from_checkpoint(path: Path) -> StartingPoint:
    """Lightning restores the weights and the optimisers afterwards."""
    content = load_checkpoint(path)
    size = Architecture.model_validate(content[OWN_KEY]["architecture"])
    record = TrainingRecord.model_validate(content[OWN_KEY]["record"])
    voice = checkpoint_voice(path, content)
    return StartingPoint(Generator(size), Discriminators(size.discriminator_shrink), voice, record)


def new_record(data: Prepared, identity: str, base: str | None) -> TrainingRecord:
    clips = len(data.clips)
    return TrainingRecord(
        identity=identity, base=base, synthetic=data.synthetic, clips=clips, corpus_seconds=data.seconds
    )


def _with_room_for(voice: Voice, size: Architecture) -> Architecture:
    symbols = max(size.symbols, max(voice.symbols.values()) + 1)
    return size.model_copy(update={"symbols": symbols, "speakers": max(1, len(voice.speakers))})


def _speaker_weights(source: Pretrained, voice: Voice, initial: dict[str, Tensor]) -> dict[str, Tensor]:
    """Each speaker starts as the base's namesake, or as its average speaker, or as its only one."""
    if not voice.speakers:
        return {}
    if (table := source.generator.get(SPEAKER_TABLE)) is not None:
        known = source.voice.speakers
        rows = [table[known[name]] if name in known else table.mean(dim=0) for name in voice.speakers]
        return {SPEAKER_TABLE: torch.stack(rows)}
    # A table of zeros adds nothing, yet learns at once through layers that are not zero.
    return {
        name: tensor if name.endswith(".weight") and name != SPEAKER_TABLE else torch.zeros_like(tensor)
        for name, tensor in initial.items()
        if SPEAKER_WEIGHTS.search(name)
    }
