"""The host side of each model family. Each module here is one family, and exposes its `FAMILY`.

A family has three parts: a `Reader` for text, an `Engine` for synthesis, and a `Verifier` for its checks.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, TypeVar

import numpy as np

from voxkiln.runtime import backends
from voxkiln.runtime.audio.samples import Audio
from voxkiln.runtime.bundle.graph_spec import GraphSpec
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.errors import InputError, unknown
from voxkiln.runtime.placement import Placement
from voxkiln.runtime.plugins import find_plugin
from voxkiln.runtime.text import inline
from voxkiln.runtime.text.inventory import TextSettings
from voxkiln.runtime.text.lexicon import Lexicon
from voxkiln.runtime.text.normaliser import Normaliser
from voxkiln.runtime.text.passages import Passage
from voxkiln.runtime.words import TimedSymbols
from voxkiln.runtime.words.tokens import by_ideographs

if TYPE_CHECKING:
    from voxkiln.runtime.verification.verifier import Verifier

SettingsT = TypeVar("SettingsT", bound=TextSettings)


@dataclass(frozen=True)
class Request(Generic[SettingsT]):
    """One normalised passage of a text, and how to say it. The family checks the voice and the language."""

    text: str
    voice: str | None
    language: str | None
    speed: float
    seed: int | None
    settings: SettingsT
    # What an engine keeps from one passage of a text to the next.
    carried: dict[str, Any] = field(default_factory=dict)

    @property
    def noise(self) -> np.random.Generator:
        generator: np.random.Generator = self.carried.setdefault("noise", np.random.default_rng(self.seed))
        return generator


@dataclass(frozen=True)
class Line:
    """Normalised words, and the symbols that the model is fed for them, or None if it reads the words itself."""

    words: str
    phonemes: str | None = None


@dataclass(frozen=True)
class VoiceFacts:
    name: str
    # None for a voice that speaks all the model's languages.
    language: str | None = None
    gender: Literal["female", "male"] | None = None


class Reader(Generic[SettingsT]):
    """Turns text into what a family's model is fed. It runs no model."""

    # The settings that a request may have, such as steps or noise.
    settings_type: ClassVar[type[TextSettings]] = TextSettings
    # What a text may hold besides words, such as <laugh>.
    expression_tags: ClassVar[tuple[str, ...]] = ()
    # Whether a request's voice may be the path of a recording to clone.
    clones: ClassVar[bool] = False
    # Whether a request's voice may be a mix of the bundle's voices, as in `a+b`.
    blends: ClassVar[bool] = False

    def __init__(self, model_name: str, voices: Sequence[str], languages: Sequence[str]) -> None:
        """`model_name` is for error messages. The default voice and language come first, and codes are lower-case."""
        self.model_name, self.voices, self.languages = model_name, voices, languages

    def language_of(self, voice: str | None) -> str:
        """The language that a voice speaks unless it is told otherwise."""
        return self.languages[0]

    def voice_for(self, request: Request[SettingsT]) -> str:
        """The voice, or the blend of voices, that says the request."""
        return request.voice or self.voices[0]

    def about(self, voice: str) -> VoiceFacts:
        return VoiceFacts(voice, self.languages[0] if len(self.languages) == 1 else None)

    def needs_opening(self, request: Request[SettingsT]) -> bool:
        """Whether nothing can be said until the text's first block has arrived, as when that shows the language."""
        return False

    def normaliser(self, request: Request[SettingsT], lexicon: Lexicon | None) -> Normaliser:
        """The normaliser for one whole text. If `needs_opening`, the request holds its start as it was typed."""
        language = request.language or self.language_of(request.voice)
        enabled, skips_code = request.settings.normalise, request.settings.code_blocks == "skip"
        return Normaliser(language, lexicon, self.expression_tags, enabled=enabled, skips_code=skips_code)

    def arranged(self, sentences: Iterable[Passage], settings: SettingsT) -> Iterator[Passage]:
        """The passages that the engine is given, one at a time."""
        return iter(sentences)

    def segmented(self, text: str, request: Request[SettingsT]) -> list[str]:
        """The words of some Chinese or Japanese, which has no spaces to show them."""
        return by_ideographs(text)

    def model_symbols(self, phonemes: str) -> str:
        """The symbols that the model is fed for phonemes that a user wrote."""
        raise inline.no_phonemes(self.model_name, phonemes)

    def read(self, request: Request[SettingsT]) -> Iterator[Line]:
        """What the engine would say. A text that the engine would refuse is refused here too."""
        for phonemes in inline.PHONEMES.findall(request.text):
            self.model_symbols(phonemes)
        yield Line(request.text)


class Engine(ABC, Generic[SettingsT]):
    """Runs a family's graphs to make speech."""

    reader: Reader[SettingsT]
    # What a listener should know about how this engine runs the bundle.
    caveat: str | None = None
    # How many sentences it takes to measure a voice's loudness, of up to 8. A voice's first use waits for them.
    sentences_to_measure: ClassVar[int] = 2

    def __init__(self, bundle: Bundle, placement: Placement) -> None:
        self.bundle, self.placement = bundle, placement

    def pace(self, speed: float) -> tuple[float, float]:
        """The speed to ask of the model, and how much faster its speech then has to be played."""
        return speed, 1.0

    @property
    def gives_durations(self) -> bool:
        """Whether `stream` yields `TimedSymbols`, from which the times of words are found."""
        return False

    def sentence_pause(self, request: Request[SettingsT]) -> float:
        """The seconds of silence that `stream` puts between two sentences."""
        return 0.0

    @abstractmethod
    def stream(self, request: Request[SettingsT]) -> Iterator[Audio | TimedSymbols]:
        """Speech in pieces of about a sentence, or none if there are no words. Equal seeds give equal noise."""


@dataclass(frozen=True)
class Family:
    engine: Callable[[Bundle, Placement], Engine[Any]]
    verifier: Callable[[Bundle], "Verifier[Any]"]
    # The bundle's graphs, as a back end needs to know them.
    graph_specs: Callable[[Bundle], Sequence[GraphSpec]]
    # The names that `--target GRAPH=NAME` may use. They follow from the format alone, so a build can check them early.
    graph_names: Callable[[Bundle], Sequence[str]]
    # The graphs that the user may move to the host without costing the bundle its verdict.
    fallbacks: tuple[str, ...] = ()
    # The slowest speed and the fastest.
    speeds: tuple[float, float] = (0.25, 4.0)
    # Formats that other programs have fixed for this family, and which no back end makes.
    own_formats: Mapping[str, backends.Descriptor] = field(default_factory=dict)


def family_of(bundle: Bundle) -> Family:
    found: Family = find_plugin(__name__, "model family", bundle.manifest.family).FAMILY
    return found


def descriptor_of(bundle: Bundle) -> backends.Descriptor:
    format, own = bundle.manifest.format, family_of(bundle).own_formats
    return own.get(format) or find_plugin(backends.__name__, "format", format).DESCRIPTOR


def is_split(bundle: Bundle) -> bool:
    """Whether its model is in separate graphs for a host and a device."""
    return descriptor_of(bundle).graphs != "whole"


def place(bundle: Bundle, target: str | None, commands: Mapping[str, str] | None = None) -> Placement:
    """Check that the bundle can run where it is asked to. No target is started yet."""
    descriptor, graphs = descriptor_of(bundle), family_of(bundle).graph_names(bundle)
    placement = Placement(target or descriptor.default, descriptor.default, commands)
    for graph in placement.by_graph:
        if graph not in graphs:
            raise unknown("graph", graph, graphs)
    for name in placement.names:
        if name not in (supported := descriptor.supported):
            raise InputError(f"A {bundle.label} bundle does not run on {name}. Use {' or '.join(supported)}.")
    return placement
