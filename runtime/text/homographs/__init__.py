"""Which reading an English homograph has in its sentence, such as "close" in "close the door" and "close to home".

The classifier is a log-linear model, in the manner of Gorman, Mazovetskiy and Nikolaev (2018). `weights.json` was
learnt from their WikipediaHomographData (Apache-2.0) by `python -m voxkiln.train.homographs`.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from voxkiln.runtime.text.homographs.context import TOKEN, features

READINGS, WEIGHTS = (Path(__file__).with_name(name) for name in ("readings.tsv", "weights.json"))
# For each reading, and for each part of speech, the weight of each feature.
Weights = dict[str, dict[str, int]]


@dataclass(frozen=True)
class Reading:
    name: str
    # "verb", "past", "name" or "other". The readings of one part of speech share what is learnt about grammar.
    part_of_speech: str
    # As eSpeak writes it.
    american: str
    british: str
    # The key of this reading in misaki's entry for the word, or None if misaki lacks it.
    misaki: str | None


@cache
def readings() -> dict[str, list[Reading]]:
    found: dict[str, list[Reading]] = {}
    for line in READINGS.read_text("utf-8").splitlines():
        if not line.startswith("#"):
            word, name, part, american, british, key = line.split("\t")
            found.setdefault(word, []).append(Reading(name, part, american, british, None if key == "-" else key))
    return found


@cache
def _weights() -> Weights:
    return dict(json.loads(WEIGHTS.read_text("utf-8")))


def best_reading(tokens: Sequence[str], index: int, weights: Weights) -> Reading:
    grammar, subject = features(tokens, index)

    def score(reading: Reading) -> int:
        own, shared = weights.get(reading.name, {}), weights.get(reading.part_of_speech, {})
        return sum(own.get(each, 0) for each in (*grammar, *subject)) + sum(shared.get(each, 0) for each in grammar)

    return max(readings()[tokens[index].lower()], key=score)


def homographs(text: str) -> Iterator[tuple[int, int, Reading]]:
    """The offsets and the reading of each homograph."""
    found = list(TOKEN.finditer(text))
    tokens = [token[0] for token in found]
    for index, token in enumerate(found):
        if token[0].lower() in readings():
            yield token.start(), token.end(), best_reading(tokens, index, _weights())


def verb_odds(before: str, word: str, after: str) -> int:
    """How far the grammar around any word speaks for a verb, in tenths of log odds."""
    left = TOKEN.findall(before)
    grammar, _ = features([*left, word, *TOKEN.findall(after)], len(left))
    return sum(_weights()["verb"].get(each, 0) for each in grammar)
