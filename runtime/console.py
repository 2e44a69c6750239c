"""Progress and notices. They go to standard error, which leaves standard output for results."""

import sys
import threading
import time
from collections.abc import Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.console import Console

T = TypeVar("T")
SECONDS_TO_FIRST_LOG_LINE, SECONDS_BETWEEN_LOG_LINES = 4, 15
_TEXT_IS_PRIVATE = threading.Event()


def note(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def warn(message: str) -> None:
    note(f"warning: {message}")


def keep_text_private() -> None:
    """From now on, no notice quotes a text. A server and a screen reader speak other people's words into a log."""
    _TEXT_IS_PRIVATE.set()


def quoted(words: str, otherwise: str) -> str:
    """Some of a text's words for a notice, or `otherwise` where text is private."""
    return otherwise if _TEXT_IS_PRIVATE.is_set() else words


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def progress(items: Iterable[T], label: str, total: int | None) -> Iterator[T]:
    """A bar on a terminal, and an occasional line in a log."""
    if sys.stderr.isatty():
        # Most runs of `say` draw no bar, and start sooner without this import.
        from rich.progress import track

        yield from track(items, f"  {label}", total, console=_console(), transient=True)
        return
    started = time.monotonic()
    due = started + SECONDS_TO_FIRST_LOG_LINE
    for done, item in enumerate(items, start=1):
        yield item
        if time.monotonic() > due and done != total:
            left = (time.monotonic() - started) / done * max(0, (total or 0) - done)
            note(f"  {label}: {done}/{total}, about {duration(left)} left" if total else f"  {label}: {done}")
            due = time.monotonic() + SECONDS_BETWEEN_LOG_LINES


@cache
def _console() -> "Console":
    from rich.console import Console

    # Progress bars nest only if they share a Console.
    return Console(stderr=True)
