"""Failures that are told in a line or two, each with its exit code."""

import difflib
from collections.abc import Iterable


class VoxkilnError(Exception):
    """A failure whose message gives the cause and the cure."""

    exit_code = 2


class CheckFailed(VoxkilnError):
    """An artifact does not do what its source does."""

    exit_code = 1


class InputError(VoxkilnError):
    """Bad input, or a missing download or extra."""


class TargetUnavailable(VoxkilnError):
    """This machine lacks the runtime or the hardware."""

    exit_code = 3


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with the nearest ones as the cure."""
    choices = sorted(known)
    if not choices:
        return InputError(f"Unknown {kind} {name!r}. There are none to choose from, so leave it out.")
    if near := difflib.get_close_matches(name, choices, n=3, cutoff=0.7):
        return InputError(f"Unknown {kind} {name!r}. Did you mean {' or '.join(near)}?")
    return InputError(f"Unknown {kind} {name!r}. Choose from: {', '.join(choices)}.")


def first_line(error: BaseException) -> str:
    """A library's error, cut down to fit inside one of ours."""
    lines = str(error).strip().splitlines()
    return lines[0][:300].rstrip(".") if lines else type(error).__name__
