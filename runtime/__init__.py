"""Speak with a bundle, and verify one. These names are voxkiln's public Python interface."""

from voxkiln.runtime import telemetry  # noqa: F401 - it has to come before any library
from voxkiln.runtime.errors import InputError, TargetUnavailable, VoxkilnError
from voxkiln.runtime.speaker import Speaker, Speech, load
from voxkiln.runtime.verification import verify

__all__ = ["InputError", "Speaker", "Speech", "TargetUnavailable", "VoxkilnError", "load", "verify"]
