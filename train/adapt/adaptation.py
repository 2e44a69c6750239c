"""The steps of an adaptation in order: pitch, pace, timbre. It ends in a checkpoint like any other run's."""

import math
import time
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from voxkiln.eval.acoustics.pitch import VoicePitch, voice_pitch
from voxkiln.eval.side_by_side import side_by_side
from voxkiln.runtime.audio.files import read_audio
from voxkiln.runtime.audio.samples import Audio
from voxkiln.runtime.console import note, progress, warn
from voxkiln.runtime.engines.vits.voice import Voice
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.storage import digest, replacing
from voxkiln.train.adapt.envelopes import Analyser, without_noise
from voxkiln.train.adapt.narration import Ids, length_scale_for, narrate
from voxkiln.train.adapt.pitch import STAGE, find_pitch_control, push_prior, stride_for, with_stride
from voxkiln.train.adapt.requirements import ONE_SPEAKER, obstacle_in
from voxkiln.train.adapt.retuning import retune
from voxkiln.train.adapt.timbre import convert_envelopes
from voxkiln.train.data.alphabet import passed_on_fields
from voxkiln.train.data.prepared import Clip, Prepared
from voxkiln.train.data.spectra import Spectra
from voxkiln.train.data.text_probes import require_same_reading
from voxkiln.train.importing.earlier_bundle import source_text_probes
from voxkiln.train.importing.files import SourceFiles
from voxkiln.train.importing.from_checkpoint import OWN_KEY, own_part
from voxkiln.train.importing.pretrained import Pretrained
from voxkiln.train.importing.source import read_source, read_source_record
from voxkiln.train.loop.run import Run
from voxkiln.train.loop.starting_point import new_record
from voxkiln.train.vits.channels_last import use_channels_last
from voxkiln.train.vits.generator import TRAINING_ONLY, Generator

# How much text the base speaks: to measure its pitch control, and in each round of tuning the pitch.
CONTROL_SECONDS, TUNING_SENTENCES, TUNING_SYMBOLS = 90, 12, 40
FEWEST_SECONDS = 60
FURTHEST_SEMITONES = 9.0
TIMBRE_STEPS = 400
LOUDEST_PEAK = 0.9


@torch.no_grad()
def adapt(run: Run) -> None:
    assert run.base is not None
    started, data, source = time.monotonic(), run.data, read_source(run.base)
    _check_fit(source, data)
    if not run.options.allow_phonemizer_change:
        require_same_reading(source.voice, source_text_probes(SourceFiles(run.base), read_source_record(run.base)))
    torch.manual_seed(run.options.trainer.seed)
    shuffled = sorted(data.split(held_out=False), key=lambda clip: digest(clip.id))
    clips = _first_clips(shuffled, run.options.adapt.max_minutes * 60, data.sample_rate)
    recordings = [read_audio(data.folder / clip.audio)[0] for clip in clips]
    if (goal := voice_pitch(recordings, data.sample_rate)) is None:
        raise InputError("The recordings have no voiced speech. `voxkiln check` shows what is wrong with them.")

    base = source.speaking_generator().requires_grad_(False)
    if not isinstance(base, Generator):
        raise InputError(f"{source.path} has a source-filter decoder, which mode=adapt cannot retune. Use mode=train.")
    use_channels_last(base.dec)
    voice, stride, facts = _set_pitch_and_pace(base, source.voice, clips, goal)
    voice = voice.model_copy(update={"other_fields": passed_on_fields(voice, voice.language)})
    adapted = with_stride(base, stride)
    use_channels_last(adapted.dec)
    sentences = [voice.ids(clip.symbols) for clip in clips]
    steps = run.options.adapt.steps
    inputs, audio = _training_pairs(base, adapted, voice, sentences, recordings, min(steps, TIMBRE_STEPS))
    retune(adapted.dec, inputs, audio, Spectra(voice.sample_rate, adapted.size.hop_length), steps)

    record = new_record(run, voice)
    record.adaptation, record.device, record.steps = facts, "the CPU", steps
    # adapt.max_minutes may have left most of the corpus unused.
    record.clips, record.corpus_seconds = len(clips), sum(clip.samples for clip in clips) / data.sample_rate
    record.seconds = time.monotonic() - started
    record.caveat = (
        f"This is a likeness, not a clone: {record.base} moved to the recordings' pitch, pace and timbre. "
        "The accent and the rhythm are still the base's."
    )
    weights = {f"model_g.{name}": w for name, w in adapted.state_dict().items() if not name.startswith(TRAINING_ONLY)}
    size = adapted.size.model_copy(update={"posterior_input": "log"})
    with replacing(run.checkpoints.last) as scratch, scratch.open("wb") as stream:
        torch.save({"state_dict": weights, OWN_KEY: own_part(size, voice, record)}, stream)


def _check_fit(source: Pretrained, data: Prepared) -> None:
    if source.size.speakers > 1 or data.speakers:
        raise InputError(ONE_SPEAKER)
    if len(source.size.upsample_strides) <= STAGE:
        raise InputError(f"{source.path} upsamples in one stage, and mode=adapt needs two. Choose another base=.")
    if obstacle := obstacle_in(source.voice, data.language, data.phonemizer):
        raise InputError(obstacle)
    if data.seconds < FEWEST_SECONDS:
        warn(f"{data.seconds:.0f} s of speech shows little of a timbre; three minutes do much better")


def _first_clips(clips: Sequence[Clip], seconds: float, sample_rate: int) -> list[Clip]:
    """The first clips that together reach `seconds`."""
    ends = np.cumsum([clip.samples for clip in clips])
    return list(clips[: int(np.searchsorted(ends, seconds * sample_rate)) + 1])


def _opening(symbols: Sequence[str]) -> list[str]:
    """The first few words, as a sentence of their own."""
    gaps = (
        index for index in range(TUNING_SYMBOLS, len(symbols)) if symbols[index] == " " and symbols[index - 1].isalpha()
    )
    return list(symbols) if (end := next(gaps, None)) is None else [*symbols[:end], "."]


def _set_pitch_and_pace(
    base: Generator, voice: Voice, clips: Sequence[Clip], goal: VoicePitch
) -> tuple[Voice, int, dict[str, float]]:
    """Changes the base's prior. Returns the voice at its new pace, the stride that it needs, and what was found."""

    def sentences(seconds: float) -> list[Ids]:
        return [voice.ids(clip.symbols) for clip in _first_clips(clips, seconds, voice.sample_rate)]

    control = find_pitch_control(base, sentences(CONTROL_SECONDS), voice.sample_rate)
    base_hertz, old_stride = math.exp(control.median), base.size.upsample_strides[STAGE]
    if abs(semitones := 12 * math.log2(goal.hertz / base_hertz)) > FURTHEST_SEMITONES:
        warn(
            f"the base speaks at {base_hertz:.0f} Hz and the recordings at {goal.hertz:.0f} Hz. Beyond "
            f"{FURTHEST_SEMITONES:g} semitones the result is rough: choose a closer base, or base=auto"
        )
    stride = stride_for(control, old_stride, goal.hertz)
    frames = sum(clip.samples for clip in clips) * old_stride // (base.size.hop_length * stride)
    length_scale = length_scale_for(base, sentences(math.inf), voice.noise_w, frames)
    scales, hertz = (voice.noise_scale, length_scale, voice.noise_w), goal.hertz * stride / old_stride
    # Short sentences are what a voice mostly says, and it pitches them lower than the long ones of a corpus.
    short = [voice.ids(_opening(clip.symbols)) for clip in clips[:TUNING_SENTENCES]]
    shift, widening = push_prior(base, control, short, scales, voice.sample_rate, hertz, goal.range_semitones)
    note(f"  pitch from {base_hertz:.0f} to {goal.hertz:.0f} Hz: stride {stride}, length scale {length_scale}")
    facts = {"semitones": semitones, "stride": stride, "shift": shift, "widening": widening}
    return voice.model_copy(update={"length_scale": length_scale}), stride, {k: round(v, 2) for k, v in facts.items()}


def _training_pairs(
    base: Generator,
    adapted: Generator,
    voice: Voice,
    sentences: Sequence[Ids],
    recordings: Sequence[Audio],
    steps: int,
) -> tuple[Tensor, Tensor]:
    """The inputs of the adapted decoder's later stages for these sentences, and the target audio.

    The base's own decoder is the one compared with the recordings, since the new stride shifts formants.
    """
    old_hop, hop = base.size.hop_length, adapted.size.hop_length
    analyser = Analyser(voice.sample_rate, max(hop, old_hop))
    scales = (voice.noise_scale, voice.length_scale, voice.noise_w)

    def spoken(index: int) -> tuple[Tensor, Tensor, Tensor, Audio]:
        utterance = narrate(base, sentences[index], scales, index)
        given = adapted.dec.first_stage(utterance.latents[None], None)
        plain = utterance.audio if hop == old_hop else adapted.dec.later_stages(given)[0, 0].numpy()
        return analyser.envelope(utterance.audio, old_hop), analyser.envelope(recordings[index], hop), given, plain

    def filtered(index: int) -> Tensor:
        return analyser.filtered(plain[index], hop, converted[index] - analyser.envelope(plain[index], hop))

    each = range(len(sentences))
    found = progress(side_by_side(spoken, each), "speaking the transcripts", len(each))
    ours, theirs, inputs, plain = zip(*found, strict=True)
    converted = convert_envelopes(ours, without_noise(theirs), steps)
    audio = torch.cat(list(side_by_side(filtered, each)))
    # As loud as the recordings, short of the level at which the decoder's tanh flattens peaks.
    peak = np.percentile(audio.abs(), 99.99)
    audio *= min(float(np.concatenate(recordings).std() / audio.std()), float(LOUDEST_PEAK / peak))
    return torch.cat(inputs, dim=2)[0].unflatten(1, (len(audio) // hop, -1)), audio.view(-1, hop)
