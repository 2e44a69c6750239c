"""The stages that find a base voice. base=auto chooses the published voice that is closest to the recordings."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from voxkiln.eval.acoustics.likeness import speaker_embedding
from voxkiln.eval.acoustics.pitch import voice_pitch
from voxkiln.eval.options import EvalOptions
from voxkiln.eval.scorers.suite import Scorers
from voxkiln.export.vits import fetch as fetching
from voxkiln.export.vits.options import FetchOptions
from voxkiln.runtime import Speech, hub, load
from voxkiln.runtime.audio.files import read_audio, seconds_in
from voxkiln.runtime.audio.measures import cosine
from voxkiln.runtime.audio.samples import fault_in, resample
from voxkiln.runtime.console import note, progress, warn
from voxkiln.runtime.engines.vits import catalogue
from voxkiln.runtime.errors import DownloadFailed, InputError, first_line
from voxkiln.runtime.options import ExistingPath, ListOf, Options, PathOrName
from voxkiln.runtime.storage import digest, read_json, write_json
from voxkiln.runtime.text.language_codes import without_region
from voxkiln.train.corpus.metadata import read_corpus
from voxkiln.train.corpus.options import MetadataOptions

CHOICE = "choice.json"
CLIPS_HEARD, LONGEST_CLIP_SECONDS, SENTENCES_SPOKEN, LONGEST_TEXT, RATE = 24, 60, 3, 200, 16_000
# Medium voices sound good, and are quick enough to adapt on a CPU.
QUALITIES = ("medium", "high", "low", "x_low")
# The language with the most voices. It is used when no published voice speaks the corpus's language.
FALLBACK_LANGUAGE = "en"


class ChooseOptions(Options):
    data: ExistingPath | None
    metadata: MetadataOptions
    language: str
    revision: str | None
    candidates: ListOf[PathOrName] | None


@dataclass(frozen=True)
class Sound:
    hertz: float
    # Absent without the similarity extra.
    speaker_embedding: NDArray[np.float64] | None


def choose(options: ChooseOptions, out: Path, synthesized: Path | None = None) -> None:
    if (folder := options.data or synthesized) is None:
        raise InputError("data is required: add data=FOLDER.")
    rows = sorted(read_corpus(folder, options.metadata).rows, key=lambda row: digest(row.id))[:CLIPS_HEARD]
    # The model that chooses a base should not also score the voice that is made from it.
    scorers = Scorers(EvalOptions(speaker_model=None))
    if (wanted := _sound([clip for row in rows if (clip := _recording(row.audio))], scorers)) is None:
        raise InputError(f"base=auto hears no voice in {folder}. `voxkiln check {folder}` shows what is wrong.")
    text = " ".join(row.text[:LONGEST_TEXT] for row in rows[:SENTENCES_SPOKEN])

    candidates = options.candidates or _published(options.language, options.revision)
    distances, undownloaded = {}, []
    for candidate in progress(candidates, "listening to voices", len(candidates)):
        try:
            if sound := _sound([_sample(candidate, text, options.revision)], scorers):
                distances[str(candidate)] = distance(wanted, sound)
                note(f"  {candidate}: {sound.hertz:.0f} Hz, distance {distances[str(candidate)]:.2f}")
        except InputError as error:
            warn(f"{candidate} is left out: {first_line(error)}")
            undownloaded += [candidate] if isinstance(error, DownloadFailed) else []
    if not distances:
        raise InputError("base=auto could hear none of its candidates. Check the connection, or give base=VOICE.")
    closest = min(distances, key=distances.__getitem__)
    note(f"  base={closest} is the closest to the recordings, at {wanted.hertz:.0f} Hz")
    write_json(out / CHOICE, {"base": closest, "distances": distances, "undownloaded": undownloaded})


def can_hear_more(options: ChooseOptions, stored: Path) -> bool:
    """Whether a candidate that failed to download is available now. Tries only one, since offline tries are slow."""
    for candidate in read_json(stored / CHOICE)["undownloaded"][:1]:
        with suppress(DownloadFailed):
            return bool(catalogue.download(candidate, options.revision))
    return False


def fetch(options: ChooseOptions, out: Path, choice: Path) -> None:
    fetching.fetch(FetchOptions(source=read_json(choice / CHOICE)["base"], revision=options.revision), out)


def distance(wanted: Sound, offered: Sound) -> float:
    """The pitch difference in octaves, plus (1 - speaker similarity) if both voices have an embedding."""
    octaves = abs(math.log2(wanted.hertz / offered.hertz))
    if wanted.speaker_embedding is None or offered.speaker_embedding is None:
        return octaves
    return octaves + 1 - cosine(wanted.speaker_embedding, offered.speaker_embedding)


def _published(language: str, revision: str | None) -> list[str]:
    """The published single-speaker voices in the nearest language that has any, each in its preferred quality."""
    solo = [entry for entry in catalogue.entries(revision=revision) if entry.speakers == 1]
    base_code = without_region(language)
    for code in (language, base_code, FALLBACK_LANGUAGE):
        if entries := [entry for entry in solo if entry.speaks(code)]:
            break
    if code not in (language, base_code):
        note(f"  no published voice speaks {language}, so English voices are compared")
    entries.sort(key=lambda entry: QUALITIES.index(entry.quality), reverse=True)
    return sorted({entry.name.rpartition("-")[0]: entry.name for entry in entries}.values())


def _sample(candidate: str | Path, text: str, revision: str | None) -> Speech:
    """Speech by the candidate. The catalogue's sample is used if there is one, to avoid downloading the voice."""
    if isinstance(candidate, str):
        with suppress(InputError):
            name = f"{catalogue.folder_of(candidate)}/samples/speaker_0.mp3"
            return Speech(
                *read_audio(hub.download(catalogue.CATALOGUE, [name], revision=revision, cure="").folder / name)
            )
        candidate = catalogue.download(candidate, revision)[0]
    with load(candidate) as speaker:
        return speaker.speak(text, seed=0, loudness="model")


def _recording(path: Path) -> Speech | None:
    """None for a clip that is too long or unreadable. The prepare stage reports those faults."""
    with suppress(InputError):
        if seconds_in(path) <= LONGEST_CLIP_SECONDS:
            return Speech(*read_audio(path))
    return None


def _sound(clips: Sequence[Speech], scorers: Scorers) -> Sound | None:
    clips = [clip for clip in clips if not fault_in(clip.samples)]
    if (pitch := voice_pitch((resample(clip.samples, clip.sample_rate, RATE) for clip in clips), RATE)) is None:
        return None
    encoder = scorers.speaker
    return Sound(pitch.hertz, None if isinstance(encoder, str) else speaker_embedding(clips, encoder, scorers))
