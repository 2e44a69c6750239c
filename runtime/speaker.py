"""`load` and what it returns: the one way to speak with a bundle of any family."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Self

from voxkiln.runtime.audio.speech import Speech
from voxkiln.runtime.bundle.manifest import LEXICON, Bundle, find_bundle
from voxkiln.runtime.engines import Line, Request, descriptor_of, family_of, place
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.options import parse
from voxkiln.runtime.speaking.levels import VoiceLevels
from voxkiln.runtime.speaking.stream import STREAMED, SpeechStream
from voxkiln.runtime.text.language_codes import normal_code
from voxkiln.runtime.text.lexicon import Lexicon


class Speaker:
    """A bundle, running on a target. Use `load` to get one."""

    def __init__(
        self,
        bundle: Bundle,
        target: str | None = None,
        commands: Mapping[str, str] | None = None,
        lexicon: Lexicon | None = None,
    ) -> None:
        self.bundle, self.speeds = bundle, family_of(bundle).speeds
        self._placement = place(bundle, target, commands)
        bundle.check_hashes()
        try:
            self._placement.start()
            self._placement.accept(bundle)
            self.engine = family_of(bundle).engine(bundle, self._placement)
            self.reader, self._levels = self.engine.reader, VoiceLevels(self.engine)
            stored = Lexicon.read(bundle.file(LEXICON)) if bundle.manifest.lexicon else None
            self.lexicon = Lexicon(entry for each in (stored, lexicon) if each for entry in each.entries.values())
            self.lexicon.check(self.reader.model_symbols)
        except BaseException:
            self.close()
            raise

    @property
    def label(self) -> str:
        in_float = self.bundle.compiled and self._placement.names == [self._placement.default]
        caveat = "its float graphs, not the compiled ones" if in_float else self.engine.caveat
        return f"{self.bundle.label} ({caveat})" if caveat else self.bundle.label

    @property
    def sample_rate(self) -> int:
        return self.bundle.manifest.sample_rate

    @property
    def target(self) -> str:
        return self._placement.name

    @property
    def voices(self) -> list[str]:
        return list(self.reader.voices)

    @property
    def languages(self) -> list[str]:
        return list(self.reader.languages)

    def stream(
        self,
        text: str | Iterable[str],
        *,
        voice: str | None = None,
        language: str | None = None,
        speed: float = 1.0,
        seed: int | None = None,
        **settings: object,
    ) -> Iterator[Speech]:
        """Speech in pieces of about a sentence. If `text` comes in pieces, each sentence is said once it is certain."""
        stream = self.new_stream(voice=voice, language=language, speed=speed, seed=seed, **(STREAMED | settings))
        return stream.speech(stream.utterances(text))

    def read(
        self, text: str | Iterable[str], *, voice: str | None = None, language: str | None = None, **settings: object
    ) -> Iterator[Line]:
        """The words that would be said, with their phonemes."""
        stream = self.new_stream(voice=voice, language=language, speed=1.0, seed=None, **settings)
        return stream.lines(stream.utterances(text))

    def new_stream(
        self,
        *,
        voice: str | None = None,
        language: str | None = None,
        speed: float = 1.0,
        seed: int | None = None,
        **settings: object,
    ) -> SpeechStream:
        slowest, fastest = self.speeds
        if not slowest <= speed <= fastest:
            raise InputError(f"Speed {speed} is out of range. Use {slowest} to {fastest}.", field="speed")
        if seed is not None and seed < 0:
            raise InputError(f"Seed {seed} is negative. Use 0 or more.")
        speed = min(max(slowest, speed * self.bundle.manifest.speed), fastest)
        code = normal_code(language) if language else None
        request = Request("", voice, code, speed, seed, parse(self.reader.settings_type, settings))
        return SpeechStream(self.engine, request, self.lexicon, self._levels)

    def require_word_times(self, wanted_for: str) -> None:
        if not self.engine.gives_durations:
            raise InputError(
                f"{wanted_for} needs the times of words, and {self.label} on {self.target} gives no durations. "
                "Use a VITS or Kokoro bundle, on target cpu, native or webgpu.",
                field="model",
            )

    def speak(
        self,
        text: str | Iterable[str],
        *,
        voice: str | None = None,
        language: str | None = None,
        speed: float = 1.0,
        seed: int | None = None,
        **settings: object,
    ) -> Speech:
        """Everything that `stream` gives with `whole_sentences=True`, joined."""
        stream = self.new_stream(voice=voice, language=language, speed=speed, seed=seed, **settings)
        return Speech.joined(list(stream.speech(stream.utterances(text))))

    def close(self) -> None:
        self._placement.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def open_bundle(path: str | Path) -> Bundle:
    """A bundle, or a bare voice that is given the interface of a bundle."""
    if find_bundle(Path(path).expanduser()):
        return Bundle.open(path)
    # This imports two engines and their catalogues, which a bundle should not wait for.
    from voxkiln.runtime.bundle.bare import open_bare

    return open_bare(path) or Bundle.open(path)


def load(path: str | Path, target: str | None = None, *, lexicon: str | Path | None = None) -> Speaker:
    """Open a bundle or a bare voice on `target`: one name, or one per graph as in `webgpu,encoder=cpu`.

    The entries of the `lexicon` file add to the bundle's own, and replace those for the same words.
    """
    added = Lexicon.read(Path(lexicon).expanduser()) if lexicon else None
    bundle = open_bundle(path)
    return Speaker(bundle, target or descriptor_of(bundle).fastest_target(bundle), lexicon=added)
