"""`load` and what it returns: the one way to speak with a bundle of any family."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np

from voxkiln.runtime.audio.samples import Audio, fault_in
from voxkiln.runtime.audio.speech import Speech
from voxkiln.runtime.bundle.bare import open_bare
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.engines import Request, engine_class, place
from voxkiln.runtime.errors import InputError, ModelFault
from voxkiln.runtime.options import parse
from voxkiln.runtime.text.language_codes import normal_code


class Speaker:
    """A bundle, running on a target. Use `load` to get one."""

    def __init__(self, bundle: Bundle, target: str | None = None, commands: Mapping[str, str] | None = None) -> None:
        self.bundle = bundle
        self._placement = place(bundle, target, commands)
        bundle.check_hashes()
        try:
            self._placement.start()
            self._placement.accept(bundle)
            self.engine = engine_class(bundle)(bundle, self._placement)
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
        return list(self.engine.voices)

    @property
    def languages(self) -> list[str]:
        return list(self.engine.languages)

    def stream(
        self,
        text: str,
        *,
        voice: str | None = None,
        language: str | None = None,
        speed: float = 1.0,
        seed: int | None = None,
        **settings: object,
    ) -> Iterator[Speech]:
        """Speech in pieces of about a sentence. `settings` are the family's own."""
        request = self.request(text, voice=voice, language=language, speed=speed, seed=seed, **settings)
        return self._audible(self.engine.stream(request))

    def _audible(self, pieces: Iterator[Audio]) -> Iterator[Speech]:
        heard = False
        for samples in pieces:
            if not np.isfinite(samples).all():
                raise ModelFault(f"{self.bundle.folder} gives samples that are not finite. Copy or build it again.")
            heard = heard or not fault_in(samples)
            yield Speech(samples, self.sample_rate)
        if not heard:
            raise InputError("The voice gives only silence for this text. Give some words, or run `voxkiln verify`.")

    def request(
        self,
        text: str,
        *,
        voice: str | None = None,
        language: str | None = None,
        speed: float = 1.0,
        seed: int | None = None,
        **settings: object,
    ) -> Request[Any]:
        if not text.strip():
            raise InputError("The text is empty. Give something to say.")
        slowest, fastest = self.engine.speeds
        if not slowest <= speed <= fastest:
            raise InputError(f"Speed {speed} is out of range. Use {slowest} to {fastest}.", field="speed")
        if seed is not None and seed < 0:
            raise InputError(f"Seed {seed} is negative. Use 0 or more.")
        code = normal_code(language) if language else None
        return Request(text, voice, code, speed, seed, parse(self.engine.settings_type, settings))

    def speak(
        self,
        text: str,
        *,
        voice: str | None = None,
        language: str | None = None,
        speed: float = 1.0,
        seed: int | None = None,
        **settings: object,
    ) -> Speech:
        """Everything that `stream` gives, joined."""
        pieces = self.stream(text, voice=voice, language=language, speed=speed, seed=seed, **settings)
        return Speech(np.concatenate([piece.samples for piece in pieces]), self.sample_rate)

    def close(self) -> None:
        self._placement.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def open_bundle(path: str | Path) -> Bundle:
    """A bundle, or a bare voice in the guise of one."""
    return open_bare(path) or Bundle.open(path)


def load(path: str | Path, target: str | None = None) -> Speaker:
    """Open a bundle or a bare voice on `target`: one name, or one per graph as in `webgpu,encoder=cpu`."""
    return Speaker(open_bundle(path), target)
