"""What a report calls its subjects."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import PurePath

from voxkiln.eval.scores import BUILT, Scores
from voxkiln.runtime.verification.checks import Check


def with_voice_named(scores: Scores, checks: Sequence[Check], title: str) -> tuple[Scores, list[Check]]:
    """Copies for people to read, in which a build's subject has the report's title as its name."""
    name = "this voice" if any(result.name == title for result in scores.results) else title

    def named(subject: str) -> str:
        return name if subject == BUILT else subject

    def in_a_check(text: str) -> str:
        return re.sub(rf"^{BUILT}(?= )|(?<=^share of ){BUILT}(?='s )", lambda _: name, text)

    copy = scores.model_copy(deep=True)
    copy.judged = list(map(named, copy.judged))
    for result in copy.results:
        result.name = named(result.name)
    for comparison in copy.comparisons:
        comparison.name = named(comparison.name)
    for example in filter(None, (*copy.worst, *copy.samples, *copy.misheard_short, copy.beside_recording)):
        example.utterances = {named(subject): score for subject, score in example.utterances.items()}
    return copy, [replace(check, name=in_a_check(check.name), reason=in_a_check(check.reason)) for check in checks]


def short_names(paths: Iterable[str]) -> dict[str, str]:
    """The shortest endings of paths that tell them apart, so that a report reveals little of the user's folders."""
    parts = {path: [part for part in PurePath(path).parts if part != PurePath(path).anchor] for path in paths}
    names: dict[str, str] = {}
    for length in range(1, max(map(len, parts.values()), default=0) + 1):
        tails = {path: "/".join(each[-length:]) for path, each in parts.items()}
        counts = Counter(tails.values())
        names = {path: tail for path, tail in tails.items() if tail and counts[tail] == 1} | names
    return {path: names.get(path, path) for path in parts}
