"""`key=value` words. A value is kept exactly as typed: no quoting, no YAML, no Hydra grammar."""

import itertools
import re
from collections.abc import Iterable

from voxkiln.runtime.errors import InputError

_ASSIGNMENT = re.compile(r"\+{0,2}(hydra/launcher|[A-Za-z_][\w.]*)=(.*)", re.DOTALL)
_COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^\[]*\])")


def is_assignment(word: str) -> bool:
    return _ASSIGNMENT.fullmatch(word) is not None


def assignments(words: Iterable[str]) -> dict[str, str]:
    """The last value of a repeated key wins."""
    found = {}
    for word in words:
        match = _ASSIGNMENT.fullmatch(word)
        if match is None:
            raise InputError(f"Expected key=value, not {word!r}. Quote a value that has spaces.")
        key, value = match.groups()
        # Hydra users quote values by habit.
        quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
        found[key] = value[1:-1] if quoted else value
    return found


def sweep(given: dict[str, str]) -> dict[str, dict[str, str]]:
    """Every combination of the comma-separated values, keyed by a unique folder name."""
    choices = {key: _COMMA_OUTSIDE_BRACKETS.split(value) for key, value in given.items() if key != "out"}
    swept = {key: values for key, values in choices.items() if len(values) > 1}
    combinations = list(itertools.product(*swept.values()))
    names = ["-".join(re.sub(r"[^\w.]+", "_", value).strip("._") for value in each) for each in combinations]
    # Some file systems ignore case.
    if len({name.casefold() for name in names if name}) < len(names):
        names = [f"{number}-{name}".rstrip("-") for number, name in enumerate(names)]
    return {name: given | dict(zip(swept, each, strict=True)) for name, each in zip(names, combinations, strict=True)}
