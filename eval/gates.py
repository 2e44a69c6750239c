"""What makes an evaluation fail."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from voxkiln.eval.acoustics.voicing import LARGEST_BUZZ
from voxkiln.eval.scores import Comparison, Result
from voxkiln.eval.scoring import ACCURACY
from voxkiln.runtime.console import warn
from voxkiln.runtime.verification.checks import Check

LARGEST_LOSS = 0.02
FEWEST_SENTENCES = 20
RESAMPLES = 10_000
# A result, and the baseline's for the same language and voice.
Pair = tuple[Result, Result]


def compare(pairs: Sequence[Pair]) -> Comparison | None:
    """One subject against the baseline in one language. A sentence's voices are resampled together."""
    # Sentence -> extra edits, and reference units.
    totals: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(2))
    for result, baseline in pairs:
        for score, base in zip(result.sentences, baseline.sentences, strict=True):
            if score.errors and base.errors and base.errors.length:
                totals[score.text] += (score.errors.edits - base.errors.edits, base.errors.length)
    if not totals:
        return None
    table = np.array(list(totals.values()))
    generator = np.random.default_rng(0)
    resampled = np.array([table[generator.integers(len(table), size=len(table))].sum(axis=0) for _ in range(RESAMPLES)])
    low, high = np.percentile(resampled[:, 0] / resampled[:, 1], [2.5, 97.5])
    result, baseline = pairs[0]
    return Comparison(
        name=result.name,
        baseline=baseline.name,
        language=result.language,
        measure="CER" if result.wer is None else "WER",
        sentences=len(table),
        difference=table[:, 0].sum() / table[:, 1].sum(),
        low=low,
        high=high,
    )


def loss_gate(result: Result, comparison: Comparison | None) -> Check:
    """Fails when the loss is both real, with its interval wholly above zero, and large enough to matter."""
    name = f"{result.name} loses no words in {result.language}"
    if comparison is None:
        return Check(name, result.target, "not_run", reason=result.not_measured.get(ACCURACY, "nothing was recognised"))
    if comparison.sentences < FEWEST_SENTENCES:
        reason = f"it needs {FEWEST_SENTENCES} sentences and had {comparison.sentences}"
        return Check(name, result.target, "not_run", reason=reason)
    lost = comparison.low > 0 and comparison.difference > LARGEST_LOSS
    interval = f"{comparison.low:+.3f} to {comparison.high:+.3f}"
    reason = f"{comparison.measure} over that of {comparison.baseline}, 95% interval {interval}"
    return Check(name, result.target, "failed" if lost else "passed", comparison.difference, LARGEST_LOSS, reason)


def audible_gate(results: Sequence[Result]) -> Check:
    faults = (f"{score.fault} for {score.text!r}" for result in results for score in result.sentences if score.fault)
    return Check.without_faults(f"{results[0].name} is audible", results[0].target, faults, "no utterance is silent")


def buzz_gate(results: Sequence[Result], baselines: Sequence[Result]) -> Iterator[Check]:
    """Every voice buzzes early in training from scratch. Only one that began without a buzz has failed."""
    buzz, before = (
        max((r.frame_buzz for r in group if r.frame_buzz is not None), default=None) for group in (results, baselines)
    )
    if buzz is None:
        return
    if before is not None and before <= LARGEST_BUZZ:
        what = f"share of {results[0].name}'s energy that is locked to the frame rate"
        yield Check.at_most("frame-rate buzz", results[0].target, buzz, LARGEST_BUZZ, what)
    elif buzz > LARGEST_BUZZ:
        warn(f"{results[0].name} buzzes at its frame rate, as a decoder does until it has trained for long enough")
