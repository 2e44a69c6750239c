"""Names for files and folders that tell them apart, and say as little as that allows of where they lie."""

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
