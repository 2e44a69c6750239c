"""What each family says about how its bundles are checked."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any, Generic, TypeVar

from voxkiln.runtime.audio.samples import Audio
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.engines import Engine
from voxkiln.runtime.verification.checks import Check

EngineT = TypeVar("EngineT", bound=Engine[Any])


class Verifier(ABC, Generic[EngineT]):
    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle

    @abstractmethod
    def required_files(self) -> Iterable[str]:
        """Every probe that the bundle must have, and every file that `file_checks` and `replay` cover."""

    def file_checks(self) -> Iterator[Check]:
        """Compare the facts that no probe would show with the source, or with another file that states them."""
        yield from ()

    @abstractmethod
    def probed_speech(self) -> dict[str, Audio]:
        """What the source model said, by probe. A target that passes the replay says the same."""

    @abstractmethod
    def replay(self, engine: EngineT) -> Iterator[Check]:
        """Run the probes on the engine's placement, whose name is each check's target."""

    def sample_speech(self, engine: EngineT, count: int) -> Iterator[Audio]:
        """`count` varied utterances, the same on every call, in which every voice speaks once before any repeats.

        A back end records the graphs' inputs meanwhile, to prove its rewrites on and to calibrate with.
        """
        raise NotImplementedError(f"No back end takes a {self.bundle.label} bundle.")
