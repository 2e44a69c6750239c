"""Text that is being rewritten, in which every character knows where it came from in the text as typed."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, groupby
from typing import NamedTuple, Self


class Origin(NamedTuple):
    """Offsets in the text as typed. They are equal for a character that was inserted."""

    start: int
    end: int
    # What was typed there, such as "money". Empty for ordinary text.
    kind: str = ""


class Edit(NamedTuple):
    start: int
    end: int
    words: str
    kind: str = ""


@dataclass(frozen=True)
class Span:
    """One word as typed, or a date, an amount or the like, and the words that are said for it."""

    kind: str
    # Offsets in the text as typed.
    start: int
    end: int
    words: str
    # Where `words` starts in the rewritten text.
    position: int


@dataclass(frozen=True)
class Traced:
    text: str = ""
    origins: tuple[Origin, ...] = ()

    @classmethod
    def typed(cls, text: str, offset: int = 0) -> Self:
        return cls(text, tuple(Origin(index, index + 1) for index in range(offset, offset + len(text))))

    @classmethod
    def standing_for(cls, words: str, origin: Origin) -> Self:
        return cls(words, (origin,) * len(words))

    @classmethod
    def joined(cls, parts: Iterable["Traced"], gap: str = "") -> Self:
        """Empty parts are left out."""
        kept = list(filter(None, parts))
        kept[:-1] = [part.followed_by(gap) for part in kept[:-1]]
        return cls("".join(part.text for part in kept), tuple(chain.from_iterable(part.origins for part in kept)))

    def __len__(self) -> int:
        return len(self.text)

    def __getitem__(self, part: slice) -> "Traced":
        return Traced(self.text[part], self.origins[part])

    def origin(self, start: int, end: int, kind: str = "") -> Origin:
        """The stretch of the typed text that these characters came from."""
        if start < end:
            return Origin(self.origins[start].start, self.origins[end - 1].end, kind or self.origins[start].kind)
        # Between two characters of one span, the only place that keeps the order is that span's start.
        neighbours = [self.origins[start - 1].end] if start else []
        place = min([*neighbours, *(after.start for after in self.origins[start : start + 1])], default=0)
        return Origin(place, place)

    def followed_by(self, words: str) -> "Traced":
        """An empty text stays empty, since it has no place to give the words."""
        if not self:
            return self
        return Traced(self.text + words, self.origins + (self.origin(len(self), len(self)),) * len(words))

    def edited(self, edits: Iterable[Edit]) -> "Traced":
        """The edits are in order, and do not overlap."""
        parts, done = [], 0
        for start, end, words, kind in edits:
            parts += [self[done:start], Traced.standing_for(words, self.origin(start, end, kind))]
            done = end
        return Traced.joined([*parts, self[done:]]) if parts else self

    def sub(self, pattern: re.Pattern[str], words: str | Callable[[re.Match[str]], str], kind: str = "") -> "Traced":
        """Like `re.sub`, but a string is inserted as it is."""
        found = ((match, words if isinstance(words, str) else words(match)) for match in pattern.finditer(self.text))
        return self.edited(Edit(*match.span(), new, kind) for match, new in found if new != match[0])

    def split(self, pattern: re.Pattern[str]) -> list["Traced"]:
        """What lies between the matches."""
        edges = [0, *chain.from_iterable(match.span() for match in pattern.finditer(self.text)), len(self)]
        return [self[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]

    def strip(self) -> "Traced":
        return self[len(self) - len(self.text.lstrip()) : len(self.text.rstrip())]

    def spans(self) -> Iterator[Span]:
        """Every word in order. Spaces, and the punctuation around a word, are in no span."""
        position = 0
        for origin, run in groupby(self.origins, lambda origin: origin if origin.kind else None):
            end = position + sum(1 for _ in run)
            for word in re.finditer(r"\S(?:.*\S)?" if origin else r"\S+", self.text[position:end]):
                places = range(position + word.start(), position + word.end())
                if said := [place for place in places if origin or unicodedata.category(self.text[place])[0] != "P"]:
                    typed = self.origin(said[0], said[-1] + 1)
                    words = self.text[said[0] : said[-1] + 1]
                    yield Span(typed.kind or "word", typed.start, typed.end, words, said[0])
            position = end
