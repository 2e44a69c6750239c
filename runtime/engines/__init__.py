"""An engine owns a family's host loop. Each module here is one family, and exposes its class as `ENGINE`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, Literal, TypeVar

import numpy as np

from voxkiln.runtime.audio.samples import Audio
from voxkiln.runtime.bundle.graph_spec import GraphSpec
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.errors import InputError, TargetUnavailable, unknown
from voxkiln.runtime.native.layer_plan import LAYER_PLAN
from voxkiln.runtime.placement import PLANS, Placement, TargetPlan
from voxkiln.runtime.plugins import find_plugin
from voxkiln.runtime.targets import target_class
from voxkiln.runtime.text import inline
from voxkiln.runtime.text.inventory import TextSettings
from voxkiln.runtime.text.lexicon import Lexicon
from voxkiln.runtime.text.normaliser import Normaliser
from voxkiln.runtime.verification.checks import Check

SettingsT = TypeVar("SettingsT", bound=TextSettings)


@dataclass(frozen=True)
class Request(Generic[SettingsT]):
    """One normalised passage of a text, and a speed that the model bears. The engine checks voice and language."""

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
    """Normalised words, and the symbols that the model is fed for them. None where it reads the words itself."""

    words: str
    phonemes: str | None = None


@dataclass(frozen=True)
class VoiceFacts:
    name: str
    # None for a voice that speaks all the model's languages.
    language: str | None = None
    gender: Literal["female", "male"] | None = None


class Engine(ABC, Generic[SettingsT]):
    # The family's own synthesis settings, such as steps or noise.
    settings_type: ClassVar[type[TextSettings]] = TextSettings
    # Graphs that may run on the host without costing the bundle its verdict.
    fallbacks: ClassVar[tuple[str, ...]] = ()
    # The slowest and the fastest.
    speeds: ClassVar[tuple[float, float]] = (0.25, 4.0)
    # What a text may hold besides words, such as <laugh>.
    expression_tags: ClassVar[tuple[str, ...]] = ()
    # Whether a request's voice may be the path of a recording.
    clones: ClassVar[bool] = False
    # Whether it may be a mix of the bundle's voices, as in `a+b`.
    blends: ClassVar[bool] = False

    def __init__(self, bundle: Bundle, placement: Placement) -> None:
        self.bundle = bundle
        self.placement = placement

    @classmethod
    def backend(cls, bundle: Bundle) -> str:
        """What the bundle was lowered for."""
        return bundle.manifest.format

    @classmethod
    def graphs(cls, bundle: Bundle) -> tuple[str, ...]:
        """The names that `--target GRAPH=NAME` may use."""
        return ("model",)

    @classmethod
    def static_graphs(cls, bundle: Bundle) -> Sequence[str]:
        """The files of a `pulsar2` bundle that are for the compiler."""
        return ()

    @property
    @abstractmethod
    def voices(self) -> Sequence[str]:
        """The default voice comes first."""

    @property
    @abstractmethod
    def languages(self) -> Sequence[str]:
        """Lower-case codes. The default language comes first."""

    @property
    def caveat(self) -> str | None:
        """What a listener should know about how this placement runs the bundle."""
        return None

    def language_of(self, voice: str | None) -> str:
        """What a voice speaks unless told otherwise."""
        return self.languages[0]

    def about(self, voice: str) -> VoiceFacts:
        return VoiceFacts(voice, self.languages[0] if len(self.languages) == 1 else None)

    def normaliser(self, request: Request[SettingsT], lexicon: Lexicon | None) -> Callable[[str], str]:
        """For a whole text, of which `request` has the start as it was typed."""
        language = request.language or self.language_of(request.voice)
        return Normaliser(language, lexicon, self.expression_tags, enabled=request.settings.normalise)

    def model_symbols(self, phonemes: str) -> str:
        """What the model is fed for phonemes that a user wrote."""
        raise inline.no_phonemes(f"The model {self.bundle.manifest.family}", phonemes)

    def pace(self, speed: float) -> tuple[float, float]:
        """The speed to ask of the model, and how much faster its speech then has to be played."""
        return speed, 1.0

    def read(self, request: Request[SettingsT]) -> Iterator[Line]:
        """What `stream` would say. It refuses what that would refuse, and runs no model."""
        for phonemes in inline.PHONEMES.findall(request.text):
            self.model_symbols(phonemes)
        yield Line(request.text)

    @abstractmethod
    def stream(self, request: Request[SettingsT]) -> Iterator[Audio]:
        """Speech in pieces of about a sentence, or none if there are no words. Equal seeds give equal noise."""

    @classmethod
    @abstractmethod
    def required_files(cls, bundle: Bundle) -> Iterable[str]:
        """Every probe that its bundles must have, and every file that `file_checks` and `checks` cover."""

    @classmethod
    def file_checks(cls, bundle: Bundle) -> Iterator[Check]:
        """Hold what no probe would show against the source, or against another copy of the same fact."""
        yield from ()

    @abstractmethod
    def checks(self) -> Iterator[Check]:
        """Replay the bundle's probes on this placement, naming `placement.name` as each check's target."""

    @classmethod
    @abstractmethod
    def probed_speech(cls, bundle: Bundle) -> dict[str, Audio]:
        """What the source model said, by probe. A target that passes the checks says the same."""


class Lowerable(ABC):
    """An engine whose bundle of float graphs is all that a back end needs."""

    @property
    @abstractmethod
    def specs(self) -> Sequence[GraphSpec]: ...

    @abstractmethod
    def exercise(self, count: int) -> Iterator[Audio]:
        """`count` varied utterances, the same on every call. They set the ranges of integer arithmetic.

        Every voice speaks once before any speaks again.
        """


def engine_class(bundle: Bundle) -> type[Engine[Any]]:
    found: type[Engine[Any]] = find_plugin(__name__, "model family", bundle.manifest.family).ENGINE
    return found


def target_plan(bundle: Bundle) -> TargetPlan:
    if (backend := engine_class(bundle).backend(bundle)) not in PLANS:
        raise unknown("format", backend, PLANS)
    return PLANS[backend]


def fastest_target(bundle: Bundle) -> str | None:
    """None is the bundle's default."""
    if LAYER_PLAN in bundle.manifest.files:
        with suppress(TargetUnavailable), closing(target_class("native")()):
            return "native"
    return None


def place(bundle: Bundle, target: str | None, commands: Mapping[str, str] | None = None) -> Placement:
    """Check that the bundle can run where it is asked to. Nothing starts yet."""
    plan, graphs = target_plan(bundle), engine_class(bundle).graphs(bundle)
    placement = Placement(target or plan.default, plan.default, commands)
    for graph in placement.by_graph:
        if graph not in graphs:
            raise unknown("graph", graph, graphs)
    for name in placement.names:
        if name not in plan.supported:
            raise InputError(f"A {bundle.label} bundle does not run on {name}. Use {' or '.join(plan.supported)}.")
    return placement
