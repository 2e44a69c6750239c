"""The networks and the voice that a run begins with: new, from a base voice, or from its own checkpoint."""

from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from voxkiln.runtime.bundle.history import History, Release
from voxkiln.runtime.bundle.origin import Origin
from voxkiln.runtime.engines.vits.voice import Voice
from voxkiln.runtime.errors import InputError
from voxkiln.train.data.alphabet import protected_voice, speakers_for, voice_for
from voxkiln.train.data.fingerprint import CorpusFingerprint
from voxkiln.train.data.text_probes import text_probes
from voxkiln.train.distributed.parallel import largest
from voxkiln.train.importing.earlier_bundle import source_text_probes
from voxkiln.train.importing.files import SourceFiles
from voxkiln.train.importing.from_checkpoint import OWN_KEY, checkpoint_voice, load_checkpoint
from voxkiln.train.importing.history import source_history
from voxkiln.train.importing.one_speaker import one_speaker
from voxkiln.train.importing.piper_checkpoints import published_checkpoint
from voxkiln.train.importing.pretrained import Pretrained, generator_of
from voxkiln.train.importing.source import read_source, read_source_record, read_source_voice, whole_voice
from voxkiln.train.loop.defaults import GIB, device_for
from voxkiln.train.loop.recipes import decoder_for
from voxkiln.train.loop.record import TrainingRecord
from voxkiln.train.loop.run import Run
from voxkiln.train.vits.architecture import Architecture
from voxkiln.train.vits.discriminators import Discriminators
from voxkiln.train.vits.generator import SPEAKER_WEIGHTS, TRAINING_ONLY, BaseGenerator, Generator

EMBEDDING, SPEAKER_TABLE = "enc_p.emb.weight", "emb_g.weight"
# A weight, its gradient and Adam's two moments.
BYTES_PER_PARAMETER = 16


@dataclass(frozen=True)
class StartingPoint:
    generator: BaseGenerator
    voice: Voice
    record: TrainingRecord
    # Those of a base that came with its own.
    discriminators: Discriminators | None = None
    # The base as it speaks before training, with room for the corpus's symbols and speakers.
    base: BaseGenerator | None = None


def from_scratch(run: Run, memory: int) -> StartingPoint:
    voice = voice_for(run.data, None, speakers_for(run.data, None, None, None))
    decoder = "hifi-gan" if run.options.decoder == "auto" else run.options.decoder
    size = Architecture.model_validate(with_room_for(voice, run.options.model).model_dump() | {"decoder": decoder})
    with torch.device("meta"):
        parameters = sum(parameter.numel() for parameter in Generator(size).parameters())
    if parameters * BYTES_PER_PARAMETER > memory:
        raise InputError(
            f"This model has {parameters / 1e6:,.0f} million parameters, which take "
            f"{parameters * BYTES_PER_PARAMETER / GIB:,.0f} GiB to train, and the device has {memory / GIB:.0f}. "
            "Lower the sizes under model., or choose model=medium."
        )
    record = new_record(run, voice)
    record.decoder = decoder
    return StartingPoint(generator_of(size, voice.sample_rate), voice, record)


def from_base(run: Run) -> StartingPoint:
    assert run.base is not None
    source, earlier, files = read_source(run.base), read_source_record(run.base), SourceFiles(run.base)
    voice = grown_voice(run, source.voice, earlier, source_history(files, earlier), files.speaker)
    record, options = new_record(run, voice), run.options
    on_gpu = device_for(options.trainer) == "cuda"
    if on_gpu and options.decoder != "source-filter":
        source, record.base_checkpoint = _with_training_parts(source, files)
    protects = bool(record.absent_speakers) and options.trainer.protect_speakers
    record.decoder = decoder_for(
        options, source.size, protects=protects, can_go_on=on_gpu and bool(source.discriminators)
    )
    size = with_room_for(voice, source.size)
    if not source.discriminators:
        size = size.model_copy(update={"discriminator_shrink": options.model.discriminator_shrink})

    base = generator_of(size, voice.sample_rate)
    initial = base.state_dict()
    weights = source.generator | speaker_weights(source.generator, initial)
    weights[EMBEDDING] = torch.cat([source.generator[EMBEDDING], initial[EMBEDDING][source.size.symbols :]])
    record.fresh = sorted(source.load_into(base, weights, optional=TRAINING_ONLY))
    if record.decoder != size.decoder:
        return StartingPoint(_with_source_filter(base, voice, record), voice, record, base=base.eval())
    record.fresh_discriminators = not source.discriminators
    record.frozen = record.has_frozen_phase
    discriminators = Discriminators(size.discriminator_shrink) if source.discriminators else None
    if discriminators:
        source.load_into(discriminators, source.discriminators)
    return StartingPoint(deepcopy(base), voice, record, discriminators, base.eval())


def _with_training_parts(source: Pretrained, files: SourceFiles) -> tuple[Pretrained, Origin | None]:
    """The base's published checkpoint and its origin, if every process could get it."""
    found = published_checkpoint(files.origin, whole_voice(files)) if files.is_onnx else None
    if any(largest(found is None)) or found is None:
        return source, None
    return found[0] if files.speaker is None else one_speaker(found[0], files.speaker), found[1]


def _with_source_filter(base: BaseGenerator, voice: Voice, record: TrainingRecord) -> BaseGenerator:
    """The base's text encoder, durations and speakers, with new parts for the rest."""
    # Published decoders differ in width for reasons of their own, and the new one should not follow them.
    width = min(base.size.decoder_channels, Architecture().decoder_channels)
    size = base.size.model_copy(update={"decoder": "source-filter", "decoder_channels": width})
    generator = generator_of(size, voice.sample_rate)
    names = generator.state_dict().keys()
    kept = {name: tensor for name, tensor in base.state_dict().items() if name in names and not name.startswith("dec.")}
    generator.load_state_dict(kept, strict=False)
    record.fresh = sorted(names - kept.keys())
    return generator


def from_checkpoint(path: Path) -> StartingPoint:
    """Lightning restores the weights and the optimisers afterwards."""
    content = load_checkpoint(path)
    size = Architecture.model_validate(content[OWN_KEY]["architecture"])
    record = TrainingRecord.model_validate(content[OWN_KEY]["record"])
    voice = checkpoint_voice(path, content)
    return StartingPoint(generator_of(size, voice.sample_rate), voice, record)


def new_record(run: Run, voice: Voice) -> TrainingRecord:
    base = SourceFiles(run.base).origin.name if run.base else None
    earlier = read_source_record(run.base) if run.base else None
    record = TrainingRecord(identity="", base=base, synthetic=None, clips=0, corpus_seconds=0)
    record.history, record.fingerprint = starting_history(run), earlier.fingerprint if earlier else None
    record.speaking = run.speaking
    record.text_probes = source_text_probes(SourceFiles(run.base), earlier) if run.base else {}
    begin_round(record, run, voice)
    return record


def starting_history(run: Run) -> History:
    """A base's licence terms and rounds always carry over. Its name does only if this is still the same voice."""
    history = History()
    if run.base:
        files, earlier = SourceFiles(run.base), read_source_record(run.base)
        history = source_history(files, earlier).handed_on(files.origin.name)
        shares_clips = earlier and earlier.fingerprint and earlier.fingerprint.same_recordings(run.data)
        if not (shares_clips or run.options.speaker or read_source_voice(run.base).speakers):
            history = history.model_copy(update={"release": Release(), "license_text": None})
    return run.options.release.over(history)


def begin_round(record: TrainingRecord, run: Run, voice: Voice) -> None:
    data = run.data
    if record.fingerprint and voice.speakers and run.options.speaker:
        record.fingerprint = record.fingerprint.with_speaker_name(min(voice.speakers, key=voice.speakers.__getitem__))
    record.identity, record.model_identity, record.fingerprint = (
        run.identity,
        run.model_identity,
        CorpusFingerprint.of(data, record.fingerprint),
    )
    # A voice that learns no symbols in this round keeps the phonemizer's version, and its probes, from before.
    if voice.phonemizer_version == voice.front_end().version:
        record.text_probes = text_probes(voice)
    if history := record.history:
        inherited = [*history.inherited, *(terms for terms in data.terms if terms not in history.inherited)]
        record.history = history.model_copy(update={"inherited": inherited})
    record.clips, record.corpus_seconds, record.synthetic = len(data.clips), data.seconds, data.synthetic
    record.speakers = [name for name in voice.speakers if name in data.names]
    record.absent_speakers = sorted(set(voice.speakers.values()) - {voice.speakers[name] for name in record.speakers})


def grown_voice(
    run: Run, base: Voice, earlier: TrainingRecord | None, history: History, taken: str | None = None
) -> Voice:
    """A base's single speaker stays one of the voice's if `speaker=` adds to it, or if the corpus has their clips.

    `taken` is that speaker's name, if base_speaker= took them from a voice with several.
    """
    data, fingerprint = run.data, earlier.fingerprint if earlier and not taken else None
    named = {taken} if taken else {entry.speaker for entry in fingerprint.entries()} - {""} if fingerprint else set()
    sole_name = min(named, default=history.release.name or "default") if run.options.speaker else None
    speakers = speakers_for(data, base, sole_name or min(named & set(data.names), default=None), fingerprint)
    if not (run.options.trainer.protect_speakers and speakers.keys() - set(data.names)):
        return voice_for(data, base, speakers)
    if (base.phonemizer, base.front_end().language) != (data.phonemizer, data.phonemizer_language):
        raise InputError(
            f"The voice reads {base.phonemizer_language} with {base.phonemizer}, which its speakers who have no "
            "recordings here cannot unlearn. Add their recordings, base_speaker=NAME or trainer.protect_speakers=false."
        )
    return protected_voice(data, base, speakers)


def with_room_for(voice: Voice, size: Architecture) -> Architecture:
    symbols = max(size.symbols, max(voice.symbols.values()) + 1)
    speakers = max(size.speakers, max(voice.speakers.values()) + 1) if voice.speakers else 1
    return size.model_copy(update={"symbols": symbols, "speakers": speakers})


def speaker_weights(old: dict[str, Tensor], initial: dict[str, Tensor]) -> dict[str, Tensor]:
    """A new speaker starts as the mean of the base's speakers, or as the base's only speaker."""
    if SPEAKER_TABLE not in initial:
        return {}
    if (table := old.get(SPEAKER_TABLE)) is not None:
        return {
            SPEAKER_TABLE: torch.cat([table, table.mean(dim=0).expand(len(initial[SPEAKER_TABLE]) - len(table), -1)])
        }
    # A table of zeros adds nothing, yet learns at once through layers that are not zero.
    return {
        name: torch.zeros_like(tensor) if name.endswith(".bias") or name == SPEAKER_TABLE else tensor
        for name, tensor in initial.items()
        if SPEAKER_WEIGHTS.search(name)
    }
