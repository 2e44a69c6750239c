"""The shortest endings of paths that tell them apart, so that a report reveals little of the user's folders."""

from collections import Counter
from collections.abc import Iterable
from pathlib import PurePath


def short_names(paths: Iterable[str]) -> dict[str, str]:
    parts = {path: [part for part in PurePath(path).parts if part != PurePath(path).anchor] for path in paths}
    names: dict[str, str] = {}
    for length in range(1, max(map(len, parts.values()), default=0) + 1):
        tails = {path: "/".join(each[-length:]) for path, each in parts.items()}
        counts = Counter(tails.values())
        names = {path: tail for path, tail in tails.items() if tail and counts[tail] == 1} | names
    return {path: names.get(path, path) for path in parts}
