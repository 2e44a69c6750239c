"""`say --batch`: a file for each row, all equally loud. A second run remakes only the rows that have changed."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from voxkiln.pipeline.saying.journal import Journal
from voxkiln.pipeline.saying.keys import OutputKeys
from voxkiln.pipeline.saying.rows import Row
from voxkiln.runtime import Speaker, Speech
from voxkiln.runtime.audio.loudness import at_loudness
from voxkiln.runtime.audio.samples import Audio, resample
from voxkiln.runtime.audio.writing import AudioFile, FileFormat
from voxkiln.runtime.console import counted, note, progress
from voxkiln.runtime.errors import InputError, ModelFault
from voxkiln.runtime.storage import digest, remembered_sha256, replacing
from voxkiln.runtime.text import ssml
from voxkiln.runtime.text.normaliser import plain
from voxkiln.runtime.text.traced import Traced

if TYPE_CHECKING:
    from voxkiln.pipeline.saying.listening import Hearing, Listener

# With --check, a row that is misheard is said again up to this many times.
RETRIES = 3
# The arguments that `Speaker.speak` takes and `Speaker.read` does not.
_OF_AUDIO = ("speed", "seed")


@dataclass(frozen=True)
class _Job:
    row: Row
    file: AudioFile
    # The normalised words, and a digest of all that decides how they sound.
    words: str
    request: str


class Batch:
    def __init__(self, speaker: Speaker, given: dict[str, Any], keys: OutputKeys, format: FileFormat, folder: Path):
        """`given` has the keyword arguments of `Speaker.speak`."""
        self._speaker, self._given, self._format, self._folder = speaker, given, format, folder
        self._rate, self._journal = keys.rate_for(format, speaker.sample_rate), Journal(folder)
        self._loudness = given.get("loudness", speaker.reader.settings_type.model_fields["loudness"].default)
        # A voice or a setting may name a file, whose content is what counts.
        stated = {k: remembered_sha256(Path(v)) if _names_a_file(v) else str(v) for k, v in given.items()}
        self._shared = [
            speaker.bundle.content_hashes(),
            speaker.bundle.manifest.speed,
            stated,
            self._rate,
            vars(format),
        ]

    def run(self, source: Path, rows: list[Row], listener: "Listener | None") -> int:
        """Returns how many rows Whisper still hears wrongly, having printed each."""
        jobs = [self._job(source, row) for row in progress(rows, "rows read", len(rows))]
        made, wrong = 0, 0
        for job in progress(jobs, "rows spoken", len(jobs)):
            if job.request not in self._journal.requests_behind(job.file.path):
                self._write(job, self._take(job, 0))
                made += 1
            if listener and (heard := self._checked(job, listener)).errors:
                print(f"{job.row.id}\theard as\t{heard.words}")
                wrong += 1
        note(f"{self._folder}: {counted(made, 'file')} made by {self._speaker.label}, and {len(jobs) - made} kept")
        if listener:
            note(f"Whisper heard {len(jobs) - wrong} of {counted(len(jobs), 'row')} word for word")
        return wrong

    def _job(self, source: Path, row: Row) -> _Job:
        """Every row is read before any is spoken, so that a fault in the last one wastes no work."""
        file = AudioFile(self._folder / f"{row.id}{self._format.suffixes[0]}", self._format)
        if file.path.exists() and not self._journal.requests_behind(file.path):
            raise InputError(
                f"{source}, line {row.line}: {file.path} is not a file that `say --batch` wrote, so it is not "
                "replaced. Move it, or choose another folder."
            )
        try:
            lines = list(self._speaker.read(row.text, **{k: v for k, v in self._given.items() if k not in _OF_AUDIO}))
        except ModelFault:
            raise
        except InputError as error:
            raise InputError(f"{source}, line {row.line}: {error}") from None
        # With the phonemes in the digest, a change to the lexicon remakes just the rows that it affects.
        request = digest([self._shared, row.text, [(line.words, line.phonemes) for line in lines]])
        return _Job(row, file, " ".join(line.words for line in lines if not line.words.startswith("[pause:")), request)

    def _take(self, job: _Job, attempt: int) -> Audio:
        seed = None if self._given["seed"] is None else self._given["seed"] + attempt
        given: dict[str, Any] = self._given | {"seed": seed, "loudness": "model"}
        speech = self._speaker.speak(job.row.text, **given)
        audio = resample(speech.samples, speech.sample_rate, self._rate)
        # Each file is measured by itself, at its final rate, since a single word is not as loud as a sentence.
        return audio if self._loudness == "model" else at_loudness(audio, self._loudness, self._rate)

    def _write(self, job: _Job, audio: Audio) -> None:
        with replacing(job.file.path) as scratch:
            AudioFile(scratch, self._format).write([audio], self._rate)
            self._journal.record(job.file.path.name, scratch, job.request)

    def _checked(self, job: _Job, listener: "Listener") -> "Hearing":
        """Keep the take that is heard best."""
        # The lexicon's respellings are in the normalised words, and Whisper writes the usual spelling.
        spellings = [job.words, plain(Traced.typed(ssml.without_tags(job.row.text))).text]
        best, earlier = listener.hear(Speech(job.file.read(self._rate), self._rate), spellings), None
        for attempt in range(1, RETRIES + 1) if best.errors else ():
            audio = self._take(job, attempt)
            if earlier is not None and np.array_equal(audio, earlier):
                # This model draws no noise, so another seed changes nothing.
                break
            earlier, heard = audio, listener.hear(Speech(audio, self._rate), spellings)
            if heard.errors < best.errors:
                self._write(job, audio)
                best = heard
            if not best.errors:
                break
        return best


def _names_a_file(value: object) -> bool:
    return isinstance(value, str | Path) and os.path.isfile(value)  # noqa: PTH113 - Path raises for a long text
