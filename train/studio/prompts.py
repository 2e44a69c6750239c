"""The sentences to record: a built-in list with the most useful first, or a person's own in their order."""

import unicodedata
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib import resources
from itertools import pairwise

from voxkiln.eval.text.normalisation import kana_reading
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.text.language_codes import without_region

FOLDER = resources.files("voxkiln.configs") / "prompts"
# A sound that no clip has counts as much as this many new pairs of sounds.
SOUND_WEIGHT = 10
# A corpus's sounds are counted in this many of its rows, since more would hardly add any.
MOST_TEXTS_READ = 300
MOST_OFFERED = 200


@dataclass(frozen=True)
class Offer:
    sentences: list[str]
    # The name of the person's own file, or None for the built-in list.
    source: str | None
    remaining: int
    total: int
    # How many different sounds the list has, and how many of them the corpus has.
    sounds: int
    sounds_recorded: int


def built_in_languages() -> list[str]:
    return sorted(file.name.removesuffix(".txt") for file in FOLDER.iterdir() if file.name.endswith(".txt"))


def built_in(language: str) -> list[str]:
    """None of these is a test sentence, so a voice is never scored on what it was trained on."""
    code = without_region(language).replace("cmn", "zh")
    return (FOLDER / f"{code}.txt").read_text("utf-8").splitlines() if code in built_in_languages() else []


def sound_reader(language: str, read: Callable[[str], str]) -> Callable[[str], str]:
    """Japanese is counted in kana, and any other language in the symbols that `read` gives."""
    return kana_reading if without_region(language) == "ja" else read


class Prompts:
    def __init__(self, sentences: Sequence[str], source: str | None, read: Callable[[str], str]) -> None:
        """`read` gives a text's symbols."""
        self._sentences = list(dict.fromkeys(unicodedata.normalize("NFC", text) for text in sentences))
        self._source, self._read = source, read
        self._units = cache(self._sounds_and_pairs)

    def offer(self, recorded: Collection[str]) -> Offer:
        done = set(recorded)
        remaining = [text for text in self._sentences if text not in done]
        if self._source or not self._sentences:
            return Offer(remaining[:MOST_OFFERED], self._source, len(remaining), len(self._sentences), 0, 0)
        covered = {unit for text in list(recorded)[-MOST_TEXTS_READ:] for unit in self._units(text)}
        sounds = {unit for text in self._sentences for unit in self._units(text) if len(unit) == 1}
        ordered = self._most_useful_first(remaining, covered)
        return Offer(ordered, None, len(remaining), len(self._sentences), len(sounds), len(sounds & covered))

    def _most_useful_first(self, texts: Sequence[str], covered: set[str]) -> list[str]:
        """Greedy set cover: each sentence is the one that adds the most to those before it."""
        new, ordered = {text: self._units(text) - covered for text in texts}, []
        while new:
            ordered.append(max(new, key=lambda text: sum(SOUND_WEIGHT if len(u) == 1 else 1 for u in new[text])))
            added = new.pop(ordered[-1])
            new = {text: units - added for text, units in new.items()}
        return ordered

    def _sounds_and_pairs(self, text: str) -> frozenset[str]:
        sounds = []
        with suppress(InputError):
            # Marks of stress and length are letters of the category Lm.
            sounds = [symbol for symbol in self._read(text) if unicodedata.category(symbol) in ("Ll", "Lo", "Lu")]
        return frozenset([*sounds, *map("".join, pairwise(sounds))])
