"""What can be scored: a bundle speaking test sentences, or recordings with their transcripts."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from voxkiln.eval.options import EvalOptions
from voxkiln.runtime import Speaker, Speech
from voxkiln.runtime.audio import read_audio
from voxkiln.runtime.bundle import Bundle


@dataclass(frozen=True)
class Take:
    text: str
    speech: Speech
    # None for a recording.
    seconds_to_make: float | None = None


@dataclass(frozen=True)
class Performance:
    """One subject's takes, and what is known about them beforehand."""

    label: str
    language: str
    takes: Iterator[Take]
    count: int
    voice: str | None = None
    target: str | None = None
    stand_in: bool = False
    # Samples per model frame, for a decoder that can fall into a buzz at that period.
    hop_length: int | None = None


class Subject(ABC):
    name: str

    @abstractmethod
    @contextmanager
    def perform(self) -> Iterator[Performance]: ...


@dataclass
class Recordings(Subject):
    name: str
    language: str
    clips: Sequence[tuple[str, Path]]

    @contextmanager
    def perform(self) -> Iterator[Performance]:
        takes = (Take(text, Speech(*read_audio(path))) for text, path in self.clips)
        yield Performance("recordings", self.language.lower().replace("_", "-"), takes, len(self.clips))


@dataclass
class BundleSubject(Subject):
    name: str
    folder: Path
    options: EvalOptions
    sentences: Callable[[str], Sequence[str]]
    target: str | None = None

    @contextmanager
    def perform(self) -> Iterator[Performance]:
        bundle = Bundle.open(self.folder)
        with Speaker(bundle, self.target) as speaker:
            language = self.options.language or speaker.engine.language_of(self.options.voice)
            language = language.lower().replace("_", "-")
            texts = self.sentences(language)
            yield Performance(
                speaker.label,
                language,
                self._takes(speaker, language, texts),
                len(texts),
                self.options.voice,
                speaker.target,
                bundle.stand_in,
                bundle.manifest.details.get("hop_length"),
            )

    def _takes(self, speaker: Speaker, language: str, texts: Sequence[str]) -> Iterator[Take]:
        def take(index: int) -> Take:
            started = time.perf_counter()
            # One seed per sentence, so that every bundle gets the same noise for it.
            seed = self.options.seed * 1_000_003 + index
            speech = speaker.speak(texts[index], voice=self.options.voice, language=language, seed=seed)
            return Take(texts[index], speech, time.perf_counter() - started)

        if texts:
            # The first call also loads the graphs, which is no part of the real-time factor.
            take(0)
        yield from map(take, range(len(texts)))
