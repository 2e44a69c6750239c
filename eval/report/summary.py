"""The report's first lines, in plain words."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

from voxkiln.eval.comparing import LIKENESS
from voxkiln.eval.scores import ERROR_RATES, FULL_FIT, Comparison, Result, Scores
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.console import counted
from voxkiln.runtime.verification.checks import Check

_IN_A_SENTENCE = ERROR_RATES | {LIKENESS: LIKENESS.lower()}
# The files of a build, whose names say nothing of the voice in them.
_NAMELESS = re.compile(r"model\.(onnx|pth)|(last|best|step-\d+)\.ckpt")


@dataclass(frozen=True)
class Answer:
    status: Literal["passed", "failed", "not_run"]
    sentence: str


def title(bundle: Bundle | None, scores: Scores, folder: str) -> str:
    """The voice's release name, or else the name of its source, or else the name of its folder."""
    if bundle is None:
        return " and ".join(scores.judged[:3]) or "Scores"
    source = str(bundle.manifest.source.get("name") or "")
    return bundle.manifest.release.name or (source if source and not _NAMELESS.fullmatch(source) else folder)


def says_the_words(scores: Scores) -> Iterator[Answer]:
    if not scores.judged:
        yield Answer("not_run", "Whether it says the words is not known: it was not scored.")
    for name in scores.judged:
        results = [result for result in scores.results if result.name == name]
        who, lost = name if len(scores.judged) > 1 else "It", [r for r in results if r.intelligible is False]
        unknown = [result for result in results if result.intelligible is None]
        if lost:
            yield Answer(
                "failed", f"{who} does not say the words{_where(lost, results)}: {lost[0].intelligible_reason}."
            )
        elif len(unknown) == len(results):
            reason = unknown[0].intelligible_reason if unknown else "it was not scored"
            yield Answer("not_run", f"{who} may or may not say the words: {reason}.")
        else:
            worst = max((result for result in results if result.intelligible), key=lambda result: result.cer or 0)
            rate, unit = (worst.cer or 0, "characters") if worst.wer is None else (worst.wer, "words")
            most = "at worst " * (len(results) - len(unknown) > 1)
            but = f" That is not known{_where(unknown, results)}." if unknown else ""
            yield Answer(
                "passed", f"{who} says the words: a recogniser gets {most}{rate:.1%} of the {unit} wrong.{but}"
            )


def _where(some: Sequence[Result], results: Sequence[Result]) -> str:
    return f" in {', '.join(dict.fromkeys(result.language for result in some))}" if len(results) > 1 else ""


def ran_on_its_target(verdict: str, checks: Sequence[Check]) -> Answer:
    if verdict.startswith("verified"):
        return Answer("passed", f"It ran on its target, and matched its source model: {verdict}.")
    if faults := [check for check in checks if check.status == "failed"]:
        return Answer("failed", f"It failed {len(faults)} of its {len(checks)} checks, so it is not verified.")
    return Answer("not_run", "It has not run on its target, so it is not verified.")


def short_utterances(scores: Scores, *, only_worst: bool = False) -> Iterator[str]:
    """A line for each judged result with short utterances, or with `only_worst` a line for each subject."""
    for name in scores.judged:
        results = [result for result in scores.results if result.name == name and result.short_cer is not None]
        worst_of = f", the worst of {len(results)}" * (only_worst and len(results) > 1)
        for result in sorted(results, key=lambda result: result.short_cer or 0)[-1:] if only_worst else results:
            reference = result.short_reference
            beside = f"where {reference.name} has {reference.cer:.1%}" if reference else "with no reference"
            yield f"CER {result.short_cer:.1%} for {result.who}{worst_of}, {beside}"


def likeness(scores: Scores) -> Iterator[str]:
    """A line for each judged result that has recordings to be compared with, beside its baselines."""
    measured = [(result, result.likeness) for result in scores.results if result.likeness]
    for result, own in measured:
        if result.name not in scores.judged:
            continue
        line = f"{result.who} reaches {own.share:.0%} of what the speaker's own recordings score, by {own.model}"
        for other, theirs in measured:
            if other.name not in scores.judged and (other.language, other.voice) == (result.language, result.voice):
                line += f"; the {other.name} reaches {theirs.share:.0%}"
                if other.name == FULL_FIT:
                    points = round(100 * theirs.share) - round(100 * own.share)
                    line += f", which is {counted(abs(points), 'point')} {'less' if points < 0 else 'more'}"
        if own.flattered:
            line += f". The figure flatters, since {own.model} was in the fit's loss. eval.speaker_model= gives CAM++"
        yield line


def measurably_worse(scores: Scores) -> Iterator[str]:
    """A line for each subject, baseline and language, with every measure that got worse and by how much."""
    for (name, baseline, language), group in groupby(scores.comparisons, _subjects):
        if losses := [_loss(entry) for entry in group if entry.is_worse]:
            yield f"{name} against {baseline} in {language}: {', '.join(losses)}"


def _loss(entry: Comparison) -> str:
    amount = f"{100 * entry.difference:.1f} points" if entry.measure in ERROR_RATES else f"{-entry.difference:.3f}"
    return f"{_IN_A_SENTENCE.get(entry.measure, entry.measure)} by {amount}"


def _subjects(entry: Comparison) -> tuple[str, str, str]:
    return entry.name, entry.baseline, entry.language


def comparisons(scores: Scores) -> Iterator[str]:
    """A sentence for each comparison. A difference counts only if its confidence interval excludes 0."""
    for (name, baseline, language), group in groupby(scores.comparisons, _subjects):
        found: dict[str, list[str]] = {}
        for entry in group:
            found.setdefault(_direction(entry), []).append(_IN_A_SENTENCE.get(entry.measure, entry.measure))
        clauses = (f"{direction} {' and '.join(measures)}" for direction, measures in found.items())
        yield f"Against {baseline} in {language}, {name} is {'; '.join(clauses)}."


def _direction(entry: Comparison) -> str:
    if entry.low is None or entry.high is None:
        return "heard on too few sentences to compare in"
    if entry.low <= 0 <= entry.high:
        return "not measurably different in"
    return "worse in" if entry.is_worse else "better in"
