"""Turn prepared clips into what a fit learns from: each recording with its own durations, pitch and energy."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from voxkiln.eval.side_by_side import side_by_side
from voxkiln.runtime.audio.files import read_audio
from voxkiln.runtime.console import counted, note, progress
from voxkiln.runtime.engines.kokoro.package import SAMPLE_RATE
from voxkiln.runtime.engines.kokoro.pieces import symbol_ids
from voxkiln.runtime.errors import InputError
from voxkiln.train.clone.alignment import align
from voxkiln.train.clone.contours import SILENT_ENERGY, energy_of, pitch_of
from voxkiln.train.clone.denoising import Denoiser
from voxkiln.train.clone.losses import treble_bands, treble_of
from voxkiln.train.clone.room import Room
from voxkiln.train.clone.spectra import FRAME, power
from voxkiln.train.data.prepared import Clip, Prepared
from voxkiln.train.kokoro.model import Kokoro

# The level at which Kokoro's stock voices speak.
RMS = 0.055
# Kokoro starts and ends a sentence with silence, and its instance norms expect that. Lengths are in samples.
SILENCE_BEFORE, SILENCE_AFTER = 4800, 6000
# The speaker's range of pitch is measured on this much of each of a few clips.
RANGE_CLIPS, RANGE_SAMPLES = 12, 5 * SAMPLE_RATE
# A clip is left out if its alignment cost is over this multiple of the median, or over the most for a correct text.
MISFIT_RATIO, MISFIT_COST = 1.45, 0.6


@dataclass(frozen=True)
class Recordings:
    clips: list[Clip]
    audio: list[Tensor]
    room: Room
    denoiser: Denoiser
    # The lower quartile, the median and the upper quartile, in hertz.
    pitch: tuple[float, float, float]


@dataclass(frozen=True)
class Example:
    clip: Clip
    ids: Tensor
    # ALBERT's output, which no fit changes.
    context: Tensor
    # Denoised.
    audio: Tensor
    durations: Tensor
    # These four have a value for each step.
    pitch: Tensor
    energy: Tensor
    pauses: Tensor
    stock_treble: Tensor
    alignment_cost: float

    @property
    def frames(self) -> int:
        return len(self.audio) // FRAME


def read_recordings(data: Prepared) -> Recordings:
    audio = [torch.from_numpy(read_audio(data.folder / clip.audio)[0]) for clip in data.clips]
    # Each clip is moved only half of the way to the common level, since speakers do say some sentences more softly.
    levels = torch.stack([each.std() for each in audio])
    audio = [each * RMS / (level * levels.median()).sqrt() for each, level in zip(audio, levels, strict=True)]
    room = Room.of(audio)
    some = audio[:: len(audio) // RANGE_CLIPS + 1]
    pitch = torch.cat([pitch_of(each[:RANGE_SAMPLES], room) for each in some])
    if not pitch.any():
        raise InputError("No voiced speech was found in the recordings. A whisper cannot be cloned; record speech.")
    low, middle, high = pitch[pitch > 0].quantile(torch.tensor([0.25, 0.5, 0.75])).tolist()
    note(
        f"  the speaker's median pitch is {middle:.0f} Hz, and the recordings reach {room.bandwidth_hz / 1000:.1f} kHz"
    )
    return Recordings(data.clips, audio, room, Denoiser(room, some), (low, middle, high))


def aligned_examples(recordings: Recordings, model: Kokoro, styles: Tensor) -> list[Example | None]:
    """One example per clip, or None where the text is too long for the recording."""
    room, (low, _, high) = recordings.room, recordings.pitch
    bands = treble_bands(room.bandwidth_hz)

    @torch.no_grad()
    def aligned(clip: Clip, audio: Tensor) -> Example | None:
        audio = functional.pad(audio, (SILENCE_BEFORE, SILENCE_AFTER - len(audio) % FRAME))
        ids = torch.tensor([0, *symbol_ids(clip.symbols, model.config.vocab), 0], device=model.device)
        context = model.context(ids)
        spoken, durations = model.speak(ids, context, styles[len(ids) - 3])
        spectrum = power((spoken * RMS / spoken.std()).cpu())
        if (found := align(power(audio), spectrum, durations.cpu(), room)) is None:
            return None
        pauses, treble = room.pauses(audio), treble_of(spectrum[:, found.path], bands)
        pitch = pitch_of(audio, room, max(50, 0.6 * low), 2.2 * high).masked_fill(pauses, 0)
        energy = energy_of(audio, room).masked_fill(pauses, SILENT_ENERGY)
        measured = recordings.denoiser(audio), found.durations, pitch, energy, pauses, treble
        audio, durations, pitch, energy, pauses, treble = (each.to(model.device) for each in measured)
        return Example(clip, ids, context, audio, durations, pitch, energy, pauses, treble, found.cost)

    examples = side_by_side(lambda pair: aligned(*pair), zip(recordings.clips, recordings.audio, strict=True))
    return list(progress(examples, "aligning clips", len(recordings.clips)))


def fitting_their_texts(clips: Sequence[Clip], examples: Sequence[Example | None], *, stand_in: bool) -> list[Example]:
    """The examples whose transcript matches the audio. A stand-in gives no speech, so it skips the absolute limit."""
    costs = [example.alignment_cost for example in examples if example]
    limit = min(MISFIT_RATIO * statistics.median(costs or [0]), float("inf") if stand_in else MISFIT_COST)
    kept = [example for example in examples if example and example.alignment_cost <= limit]
    if left_out := [clip.id for clip in clips if clip not in (example.clip for example in kept)]:
        names = ", ".join(left_out[:5]) + ", ..." * (len(left_out) > 5)
        if 2 * len(left_out) > len(clips):
            raise InputError(
                f"{len(left_out)} of {counted(len(clips), 'clip')} do not sound like their texts: {names}.\n"
                "Check language= and the transcripts, or give the recordings alone for Whisper to transcribe."
            )
        note(f"  left out {counted(len(left_out), 'clip')} whose text does not fit the recording: {names}")
    return kept
