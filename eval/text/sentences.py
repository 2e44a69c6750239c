"""Test sentences: a built-in set, or the user's own."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from voxkiln.eval.text.languages import family
from voxkiln.runtime.errors import InputError

BUILT_IN_SETS = ("standard", "chat", "long", "hard", "short")


@dataclass(frozen=True)
class SentenceSet:
    # The user's sentences, or else the name of a built-in set.
    given: Sequence[str] | None
    name: str
    count: int | None
    built_in_folder: Path
    # For a language that has no built-in set.
    fallback: Sequence[str] = ()

    def sentences(self, language: str) -> list[str]:
        """What should be heard."""
        return [spoken for _, spoken in self.pairs(language)]

    def pairs(self, language: str) -> list[tuple[str, str]]:
        """Each as it is typed, and as it is said. A built-in set has a tab between the two where they differ."""
        lines = self._lines(language)
        if self.given or self.name != "hard":
            return [(line, line) for line in lines]
        return [(typed, spoken) for typed, _, spoken in (line.partition("\t") for line in lines)]

    def short_utterances(self, language: str) -> list[str]:
        """The dozen that a voice says besides its sentences. Empty for a language that has none."""
        file = self.built_in_folder / f"{family(language)}.short.txt"
        return file.read_text("utf-8").splitlines() if file.is_file() else []

    def _lines(self, language: str) -> list[str]:
        if self.given:
            return list(self.given[: self.count])
        suffix = "" if self.name == "standard" else f".{self.name}"
        file = self.built_in_folder / f"{family(language)}{suffix}.txt"
        if file.is_file():
            return file.read_text("utf-8").splitlines()[: self.count]
        if suffix:
            have = ", ".join(sorted(path.name.split(".")[0] for path in file.parent.glob(f"*{suffix}.txt")))
            raise InputError(f"eval.sentences={self.name} exists in {have}, not in {language}. Give a file instead.")
        return list(self.fallback[: self.count])
