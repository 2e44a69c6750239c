"""Speak with a bundle, and verify one. These names are voxkiln's public Python interface."""

from importlib import import_module
from typing import TYPE_CHECKING

from voxkiln.runtime import telemetry  # noqa: F401 - it has to come before any library
from voxkiln.runtime.audio.speech import Speech
from voxkiln.runtime.errors import CheckFailed, InputError, TargetUnavailable, VoxkilnError
from voxkiln.runtime.words import Mark, Phoneme, Word

if TYPE_CHECKING:
    from voxkiln.runtime.speaker import Speaker, load
    from voxkiln.runtime.verification.verdict import verify
else:

    def __getattr__(name: str) -> object:
        """These import every engine, which a command that neither speaks nor verifies should not wait for."""
        modules = {"Speaker": "speaker", "load": "speaker", "verify": "verification.verdict"}
        if name not in modules:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{modules[name]}"), name)


__all__ = [
    "CheckFailed",
    "InputError",
    "Mark",
    "Phoneme",
    "Speaker",
    "Speech",
    "TargetUnavailable",
    "VoxkilnError",
    "Word",
    "load",
    "verify",
]
