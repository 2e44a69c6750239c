"""The errors that a user sees as a line or two, each with its exit code."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class VoxkilnError(Exception):
    """A failure whose message gives the cause and the cure."""

    exit_code = 2


class CheckFailed(VoxkilnError):
    """An artifact does not do what its source does."""

    exit_code = 1


class InputError(VoxkilnError):
    """Bad input, or a missing download or extra."""

    def __init__(self, message: str, *, field: str | None = None, command_line: str = "") -> None:
        """`command_line` continues the message with advice that needs a terminal, which a server leaves out."""
        super().__init__(message + command_line)
        self.for_a_client = message
        # The part of a request that is at fault, such as "voice", for a server to name.
        self.field = field


class ModelFault(InputError):
    """A model's file is damaged or does not run. The request is not at fault."""


class SetupError(InputError):
    """This machine's settings or packages are at fault, which says nothing about a model."""


class DownloadFailed(InputError):
    """A download failed. It may work later, so no result that depends on the failure is cached permanently."""


class Unspeakable(InputError):
    """A text needs a sound that the voice lacks, and the voice has no similar sound."""


class TargetUnavailable(VoxkilnError):
    """This machine lacks the runtime or the hardware."""

    exit_code = 3


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`. It suggests the closest known names."""
    choices = sorted(known)
    if not choices:
        cure = "There are none to choose from, so leave it out."
    elif near := difflib.get_close_matches(name, choices, n=3, cutoff=0.7):
        cure = f"Did you mean {' or '.join(near)}?"
    else:
        cure = f"Choose from: {', '.join(choices)}."
    return InputError(f"Unknown {kind} {name!r}. {cure}", field=kind)


def damaged(file: object, cause: str | BaseException) -> ModelFault:
    cause = cause if isinstance(cause, str) else first_line(cause)
    return ModelFault(f"{file} is damaged: {cause}. Copy or build it again.")


def nothing_to_speak(text: str) -> InputError:
    return InputError(f"There is nothing to speak in {text[:60]!r}. Give some words.")


@contextmanager
def concerning(field: str) -> Iterator[None]:
    """Blame any InputError in this block on one field of the request."""
    try:
        yield
    except InputError as error:
        error.field = field
        raise


def name_characters(characters: list[str]) -> str:
    named = [f"{item!r} (U+{ord(item):04X})" for item in characters[:8]]
    return ", ".join(named) + (f" and {len(characters) - 8} more" if len(characters) > 8 else "")


def first_line(error: BaseException) -> str:
    """A library's error, cut down to fit inside one of ours."""
    lines = str(error).strip().splitlines()
    return lines[0][:300].rstrip(".") if lines else type(error).__name__
