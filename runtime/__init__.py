"""Speak with a bundle, and verify one. These names are voxkiln's public Python interface."""

from voxkiln.runtime import telemetry  # noqa: F401 - it has to come before any library
from voxkiln.runtime.audio.speech import Speech
from voxkiln.runtime.errors import CheckFailed, InputError, TargetUnavailable, VoxkilnError
from voxkiln.runtime.speaker import Speaker, load
from voxkiln.runtime.verification.verdict import verify
from voxkiln.runtime.words import Mark, Phoneme, Word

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
