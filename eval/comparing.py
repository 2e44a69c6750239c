"""Compare a subject with a baseline on the same sentences, by a test that is exact even for few sentences."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from voxkiln.eval.scores import SHORT_CER, Comparison, Result, SentenceScore
from voxkiln.eval.short_utterances import short_error_rate

LIKENESS = "Speaker similarity"
NATURALNESS = {"UTMOS": "utmos", "DNSMOS": "dnsmos", "DNSMOS P.808": "dnsmos_p808", "Distill-MOS": "distill_mos"}
# Up to this many sentences, every subset is tried.
ALL_SUBSETS_UP_TO, SUBSETS = 14, 20_000
TAIL = 0.025

# A result, and the baseline's for the same language and voice.
Pair = tuple[Result, Result]
# Gives a sentence's difference from the baseline, and its weight: its words, its characters or 1.
Difference = Callable[[SentenceScore, SentenceScore], tuple[float, float] | None]


@dataclass(frozen=True)
class Paired:
    comparison: Comparison
    # A row for each sentence: its difference from the baseline, and its weight.
    table: NDArray[np.float64]


def compare(pairs: Sequence[Pair]) -> Iterator[Paired]:
    """Compare in one language, on each measure that both sides have. All voices of a sentence form one sample."""
    result, baseline = pairs[0]
    measures: dict[str, Difference] = {"WER": _extra_edits("words"), "CER": _extra_edits("characters")}
    measures[SHORT_CER] = _change_in(short_error_rate)
    for name, field in (NATURALNESS | {LIKENESS: "speaker_similarity"}).items():
        measures[name] = _change_in(attrgetter(field))
    for measure, difference in measures.items():
        totals: dict[str, NDArray[np.float64]] = defaultdict(lambda: np.zeros(2))
        for ours, theirs in pairs:
            for score, base in _same_texts(ours, theirs, measure):
                if (entry := difference(score, base)) is not None:
                    totals[score.text] += entry
        if totals:
            table = np.array(list(totals.values()))
            low, high = interval(table) or (None, None)
            names = {"name": result.name, "baseline": baseline.name, "language": result.language, "measure": measure}
            mean = table[:, 0].sum() / table[:, 1].sum()
            yield Paired(Comparison(**names, sentences=len(table), difference=mean, low=low, high=high), table)


def interval(table: NDArray[np.float64]) -> tuple[float, float] | None:
    """The 95% confidence interval of a sign-flip test. None below six sentences, where the test rejects nothing.

    Its ends are the outer quantiles of the subsets' mean differences (Hartigan, 1969). A bootstrap would be far too
    narrow on few sentences.
    """
    count = len(table)
    if count <= ALL_SUBSETS_UP_TO:
        subsets = np.arange(1, 2**count)[:, None] >> np.arange(count) & 1
        sums = subsets @ table
    else:
        generator = np.random.default_rng(0)
        sums = np.array([generator.integers(2, size=count) @ table for _ in range(SUBSETS)])
    sums = sums[sums[:, 1] > 0]
    values, outside = np.sort(sums[:, 0] / sums[:, 1]), int(TAIL * (len(sums) + 1))
    return (float(values[outside - 1]), float(values[-outside])) if outside else None


def _same_texts(ours: Result, theirs: Result, measure: str) -> Iterator[tuple[SentenceScore, SentenceScore]]:
    if measure != SHORT_CER:
        yield from zip(ours.sentences, theirs.sentences, strict=True)
    # Another system's speech has no short utterances.
    elif ours.short_utterances and theirs.short_utterances:
        yield from zip(ours.short_utterances, theirs.short_utterances, strict=True)


def _extra_edits(units: str) -> Difference:
    def extra(score: SentenceScore, base: SentenceScore) -> tuple[float, float] | None:
        ours, theirs = getattr(score, units), getattr(base, units)
        if not (ours and theirs and (length := theirs.length)):
            return None
        # Edits are capped at the sentence's length, since a recogniser that is stuck in a loop writes many more.
        return min(ours.edits, length) - min(theirs.edits, length), length

    return extra


def _change_in(measure: Callable[[SentenceScore], float | None]) -> Difference:
    def change(score: SentenceScore, base: SentenceScore) -> tuple[float, float] | None:
        ours, theirs = measure(score), measure(base)
        return None if ours is None or theirs is None else (ours - theirs, 1)

    return change
