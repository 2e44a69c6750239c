"""What makes an evaluation fail."""

from collections.abc import Iterator, Mapping, Sequence

from voxkiln.eval.acoustics.voicing import LARGEST_BUZZ
from voxkiln.eval.comparing import LIKENESS, NATURALNESS, Paired
from voxkiln.eval.options import EvalOptions
from voxkiln.eval.scores import Comparison, Result
from voxkiln.eval.scoring import ACCURACY, mean
from voxkiln.eval.short_utterances import why_no_short_rate
from voxkiln.runtime.console import warn
from voxkiln.runtime.verification.checks import Check

# A loss this far over the limit fails without a confidence interval, if it is more edits than one misheard phrase.
GROSS_LOSS, GROSS_EDITS = 0.2, 6
# Past this many sentences, that margin shrinks with the square root of their number, as sampling error does.
FEW_SENTENCES = 5
# A voice that scores this far under its base and its recordings, on a scale from 1 to 5, is clearly less natural.
CLEARLY_LESS_NATURAL = 1.0


def loss_gate(result: Result, against: str, compared: Mapping[str, Paired], limit: float) -> Check:
    """Fails if the error rate rises both past `limit` and beyond chance. `against` ends the check's name."""
    name = f"{result.name} loses no words in {result.language}{against}"
    if (paired := compared.get("WER") or compared.get("CER")) is None:
        return Check(name, result.target, "not_run", reason=result.not_measured.get(ACCURACY, "nothing was recognised"))
    loss = paired.comparison
    margin = GROSS_LOSS * min(1, FEW_SENTENCES / loss.sentences) ** 0.5
    gross = loss.difference > limit + margin and paired.table[:, 0].sum() >= GROSS_EDITS
    lost = loss.difference > limit and (gross or (loss.low is not None and loss.low > 0))
    return Check(name, result.target, "failed" if lost else "passed", loss.difference, limit, _described(loss, "over"))


def quality_gates(
    result: Result, against: str, compared: Mapping[str, Paired], options: EvalOptions
) -> Iterator[Check]:
    """Check each measure that has a limit. With no interval, it fails only if every sentence is over the limit."""
    limits = {
        "naturalness": (NATURALNESS, options.max_naturalness_loss),
        "likeness": ([LIKENESS], options.max_likeness_loss),
    }
    for quality, (measures, limit) in limits.items():
        if limit is None:
            continue
        taken = [compared[measure] for measure in measures if measure in compared]
        if not taken:
            yield Check(
                f"{result.name} keeps its {quality}{against}", result.target, "not_run", reason="it was not measured"
            )
        for paired in taken:
            change, each = paired.comparison, paired.table[:, 0] / paired.table[:, 1]
            lost = -change.difference > limit and (
                bool((-each > limit).all()) if change.high is None else change.high < 0
            )
            name = f"{result.name} keeps its {change.measure} in {result.language}{against}"
            reason = _described(change, "less")
            yield Check(name, result.target, "failed" if lost else "passed", -change.difference, limit, reason)


def natural_gate(results: Sequence[Result], base: Sequence[Result], recordings: Sequence[Result]) -> Iterator[Check]:
    """A trained voice may sound as poor as its base or as its recordings, but not clearly poorer than both."""
    if not base:
        return
    name = f"{results[0].name} is as natural as its base or its recordings"
    for label in ("Distill-MOS", "UTMOS", "DNSMOS"):
        ours, *theirs = (
            mean(getattr(each, NATURALNESS[label]) for each in group) for group in (results, base, recordings)
        )
        if ours is not None and (known := [score for score in theirs if score is not None]):
            what = (
                f"{label} under the lower of the two. Train for longer, or add eval.natural=false to take it as it is"
            )
            yield Check.at_most(name, results[0].target, min(known) - ours, CLEARLY_LESS_NATURAL, what)
            return
    yield Check(name, results[0].target, "not_run", reason="naturalness was not measured")


def short_gates(results: Sequence[Result], limit: float | None) -> Iterator[Check]:
    """There is a check only where the user set a limit, since recognisers often mishear a word without context."""
    if limit is None:
        return
    for result in results:
        name = " ".join(filter(None, (result.name, result.voice, "says short utterances in", result.language)))
        if result.short_cer is None:
            yield Check(name, result.target, "not_run", reason=why_no_short_rate(result))
        else:
            yield Check.at_most(name, result.target, result.short_cer, limit, "their character error rate")


def _described(change: Comparison, relation: str) -> str:
    few = f"{change.sentences} sentences give no interval"
    spread = few if change.low is None else f"95% interval {change.low:+.3f} to {change.high:+.3f}"
    return f"{change.measure} {relation} that of {change.baseline}, {spread}"


def audible_gate(results: Sequence[Result]) -> Check:
    faults = (f"{score.fault} for {score.text!r}" for result in results for score in result.sentences if score.fault)
    return Check.without_faults(f"{results[0].name} is audible", results[0].target, faults, "no utterance is silent")


def buzz_gate(results: Sequence[Result], baselines: Sequence[Result]) -> Iterator[Check]:
    """Every voice buzzes early in training from scratch, so a buzz fails only if the baselines had none."""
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
