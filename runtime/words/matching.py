"""Find which word each of a sentence's symbols belongs to.

Front ends read whole sentences, and join, split and weaken words as they do. So each word is also read alone, and
those symbols are aligned with the sentence's by edit distance. That needs nothing from a front end but its symbols.
"""

import re
import unicodedata
from collections.abc import Iterable
from itertools import pairwise

import numpy as np

STRESS = "ˈˌ"
# Kokoro's marks for Mandarin's tones.
TONES = "→↗↓↘"
# Words read alone have a few more symbols than they have in a sentence. This leaves room for many more.
_LOOK_AHEAD = 2
# Without this cost, a sentence whose last sound has changed could be taken to end inside a word.
_ENDING_INSIDE_A_WORD = 2


def is_sound(symbol: str) -> bool:
    """False for spaces and punctuation."""
    return unicodedata.category(symbol)[0] not in "PZC"


class WordMatcher:
    def __init__(self, readings: Iterable[str]) -> None:
        """`readings` has the symbols of each word of a passage. They are taken only as they are needed."""
        self._readings = enumerate(readings)
        # The symbols that no sentence has used yet, with a space after each word, and the word that each is from.
        self._expected = ""
        self._owners: list[int] = []

    def owners(self, symbols: str) -> list[int | None]:
        """The number of each symbol's word, or None between words. Give it the passage's sentences in order."""
        places, actual = _compared(symbols)
        while len(self._expected) < _LOOK_AHEAD * len(actual) + 20 and (word := next(self._readings, None)):
            alone = _compared(word[1])[1]
            self._expected += alone
            self._owners += [word[0]] * len(alone)
        pairs, used = _aligned(actual, self._expected)
        owners: list[int | None] = [None] * len(symbols)
        for own, expected in pairs:
            if actual[own] != " ":
                owners[places[own]] = self._owners[expected]
        self._expected, self._owners = self._expected[used:], self._owners[used:]
        return _filled(symbols, owners)


def _compared(symbols: str) -> tuple[list[int], str]:
    """The sounds without their stress, with one space after each run of them, and the place of each in `symbols`."""
    places, kept = [], [" "]
    for place, symbol in enumerate(f"{symbols} "):
        if symbol not in STRESS and (is_sound(symbol) or kept[-1] != " "):
            places.append(place)
            kept.append(symbol if is_sound(symbol) else " ")
    return places, "".join(kept[1:])


def _aligned(actual: str, expected: str) -> tuple[list[tuple[int, int]], int]:
    """Align all of `actual` with the start of `expected`. Returns the paired places, and how much was used."""
    columns = np.array([*map(ord, expected)], np.int32)
    is_space, steps = columns == ord(" "), np.arange(len(expected) + 1)
    # A sound never stands for a space, since deleting one and inserting the other costs less.
    changes = [(columns != ord(symbol)) + 2 * (is_space != (symbol == " ")) for symbol in actual]
    costs = [steps]
    for change in changes:
        entered = np.minimum(costs[-1] + 1, np.append(costs[-1][0] + 1, costs[-1][:-1] + change))
        # A running minimum finds the cheapest run of deletions, without a loop.
        costs.append(np.minimum.accumulate(entered - steps) + steps)
    used = int((costs[-1] + _ENDING_INSIDE_A_WORD * np.append(False, ~is_space)).argmin())
    pairs, row, column = [], len(actual), used
    while row and column:
        if costs[row][column] == costs[row - 1][column - 1] + changes[row - 1][column - 1]:
            row, column = row - 1, column - 1
            pairs.append((row, column))
        elif costs[row][column] == costs[row - 1][column] + 1:
            row -= 1
        else:
            column -= 1
    return pairs, used


def _filled(symbols: str, owners: list[int | None]) -> list[int | None]:
    """Give each sound that was not paired to a neighbour's word: within its run of sounds, if that has one."""
    last = next((owner for owner in owners if owner is not None), None)
    for run in re.finditer("x+", "".join("x" if is_sound(symbol) else " " for symbol in symbols)):
        last = next((owner for owner in owners[run.start() : run.end()] if owner is not None), last)
        for place in range(*run.span()):
            last = owners[place] = last if owners[place] is None else owners[place]
        # A stress mark belongs to the sound after it.
        for after, place in pairwise(reversed(range(*run.span()))):
            if symbols[place] in STRESS:
                owners[place] = owners[after]
    return owners
