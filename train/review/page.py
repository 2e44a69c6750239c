"""Render a review: a read-only page for `check` and `segment`, or the same entries with controls for the studio."""

import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from voxkiln.runtime.storage import replacing
from voxkiln.train.review.entries import STATUSES, Entry, in_review_order
from voxkiln.train.review.marking import compared, quoted

STYLE = Path(__file__).with_name("review.css")


@dataclass(frozen=True)
class Page:
    command: str
    corpus: Path
    headline: str
    entries: Sequence[Entry]
    # The URL of an entry's audio, or None if it cannot be played.
    sound: Callable[[Entry], str | None]
    language: str | None = None
    notes: Sequence[str] = ()
    # Why a build would stop.
    stops: str | None = None
    # How many entries of each status the page does not list.
    unlisted_entries: dict[str, int] = field(default_factory=dict)
    # What only `check` knows: plots, symbols, speakers, and recordings without a row.
    survey: dict[str, Any] | None = None
    # What only `segment` knows.
    text_left_out: Sequence[dict[str, Any]] = ()

    def write(self, path: Path) -> None:
        ordered = in_review_order(self.entries)
        groups = {status: [entry for entry in ordered if entry.status == status] for status in STATUSES}
        html = _templates().get_template("page.html").render(page=self, groups=groups)
        with replacing(path) as scratch:
            scratch.write_text(html, encoding="utf-8", errors="replace", newline="\n")


def entry_html(entry: Entry, sound: str | None, language: str | None, *, editable: bool) -> str:
    macros: Any = _templates().get_template("entry.html").module
    return str(macros.clip(entry, sound, language, editable))


def visible(symbol: str) -> str:
    """A combining mark gets a dotted circle to sit on."""
    return f"◌{symbol}" if unicodedata.category(symbol) == "Mn" else symbol


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"visible": visible, "compared": compared, "quoted": quoted}
    return environment
