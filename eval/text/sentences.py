"""Test sentences: a built-in set, or the user's own."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from voxkiln.eval.text.languages import base_language
from voxkiln.runtime.errors import InputError

BUILT_IN_SETS = ("standard", "chat", "long", "hard", "short")


@dataclass(frozen=True)
class SentenceSet:
    # The user's sentences. If None, `name` chooses a built-in set.
    given: Sequence[str] | None
    name: str
    count: int | None
    built_in_folder: Path
    # The sentences to use in a language that has no built-in set.
    fallback: Sequence[str] = ()

    def sentences(self, language: str) -> list[str]:
        """The sentences as the recogniser should hear them."""
        return [spoken for _, spoken in self.pairs(language)]

    def pairs(self, language: str) -> list[tuple[str, str]]:
        """Each sentence as typed and as spoken. Where the two differ, a built-in set has a tab between them."""
        lines = self._lines(language)
        if self.given or self.name != "hard":
            return [(line, line) for line in lines]
        return [(typed, spoken) for typed, _, spoken in (line.partition("\t") for line in lines)]

    def short_utterances(self, language: str) -> list[str]:
        """The words and headings that a voice says besides its sentences. Empty for a language that has none."""
        file = self.built_in_folder / f"{base_language(language)}.short.txt"
        return file.read_text("utf-8").splitlines() if file.is_file() else []

    def _lines(self, language: str) -> list[str]:
        if self.given:
            return list(self.given[: self.count])
        suffix = "" if self.name == "standard" else f".{self.name}"
        file = self.built_in_folder / f"{base_language(language)}{suffix}.txt"
        if file.is_file():
            return file.read_text("utf-8").splitlines()[: self.count]
        if suffix:
            have = ", ".join(sorted(path.name.split(".")[0] for path in file.parent.glob(f"*{suffix}.txt")))
            raise InputError(f"eval.sentences={self.name} exists in {have}, not in {language}. Give a file instead.")
        return list(self.fallback[: self.count])
