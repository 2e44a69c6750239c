"""The 54 voices, from the makers' own npm package, for hub mirrors that omit them."""

from collections.abc import Callable
from pathlib import Path

from voxkiln.export import npm
from voxkiln.runtime.text.kokoro.languages import PUBLISHED_VOICES

PACKAGE = "kokoro-js@1.2.1"
SHA256 = "1f0d0383ef0349af0bd9440d81dc12abbea3a5392eb645283eda876f537f5860"
_CURE = "Or download the voices yourself and give voices=FOLDER."


def unpack_voices(folder: Path, wanted: Callable[[str], bool]) -> list[str]:
    voices = sorted(filter(wanted, PUBLISHED_VOICES))
    npm.unpack(PACKAGE, SHA256, {f"voices/{voice}.bin": folder / f"{voice}.bin" for voice in voices}, _CURE)
    return voices
