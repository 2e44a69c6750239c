"""Tell the user how the checks went, and turn that into an exit code."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from voxkiln.eval.report import summary
from voxkiln.eval.scores import Scores
from voxkiln.runtime.console import note
from voxkiln.runtime.errors import CheckFailed, TargetUnavailable
from voxkiln.runtime.storage import read_json
from voxkiln.runtime.verification.checks import Check, failed
from voxkiln.runtime.verification.verdict import Verification


@dataclass(frozen=True)
class Outcome:
    """How a build or an evaluation ended."""

    headline: str | None = None
    verdict: str | None = None
    # The paths to print for the user, by label.
    files: dict[str, Path] = field(default_factory=dict)
    checks: Sequence[Check] = ()
    verification: Verification | None = None
    required: Sequence[str] = ()
    unmeasured: Sequence[str] = ()
    scores: Scores | None = None

    @property
    def bundle(self) -> Path | None:
        return self.files.get("bundle")

    @property
    def report(self) -> Path | None:
        return self.files["report"].with_suffix(".json") if self.files else None

    @property
    def intelligible(self) -> bool | None:
        return self.scores.intelligible if self.scores else None

    def exit_code(self) -> int:
        """Raises TargetUnavailable if nothing failed, but something that was required did not happen."""
        if not (code := exit_code(self.checks, self.verification, self.required)) and self.unmeasured:
            raise TargetUnavailable(f"A required measure was not taken. {self.unmeasured[0]}.")
        return code

    def tell(self, say: Callable[[str], None] = print) -> None:
        for check in self.checks:
            if check.status != "passed":
                note(check_line(check))
        answers = _answers(self.scores) if self.scores else ()
        for line in filter(None, (self.headline, *answers, *(f"{name}: {path}" for name, path in self.files.items()))):
            say(line)

    def as_json(self) -> dict[str, Any]:
        """The content of report.json, with the paths of the results."""
        report = read_json(self.report) if self.report else {"verdict": None, "intelligible": None}
        return report | {"paths": {name: str(path) for name, path in self.files.items()}}


def _answers(scores: Scores) -> Iterator[str]:
    yield from (f"intelligible: {answer}" for answer in scores.answers())
    yield from (f"likeness: {line}" for line in summary.likeness(scores))
    yield from (f"short utterances: {line}" for line in summary.short_utterances(scores))
    yield from (f"measurably worse: {line}" for line in summary.measurably_worse(scores))


def conclude(outcomes: Iterable[Outcome], *, as_json: bool, sweep: bool = False) -> int:
    """Print each outcome as it arrives, and return the worst exit code. With `as_json`, stdout holds only JSON."""
    codes, reports = [], []
    try:
        for outcome in outcomes:
            outcome.tell(note if as_json else print)
            reports += [outcome.as_json()] if as_json else []
            codes.append(outcome.exit_code())
    finally:
        if reports:
            print(json.dumps(reports if sweep else reports[0], indent=2))
    return max(codes)


def check_line(check: Check) -> str:
    where = f" on {check.target}" if check.target else ""
    figure = "" if check.value is None or not check.limit else f"{check.value:.4g} (tolerance {check.limit:g}) "
    return f"{check.status.replace('_', ' '):8} {check.name}{where}: {figure}{check.reason}"


def exit_code(checks: Sequence[Check], verification: Verification | None, required: Iterable[str]) -> int:
    if failed(checks):
        return CheckFailed.exit_code
    for target in required:
        if verification is None:
            raise TargetUnavailable(f"Target {target} was required, but until= stopped before verify.")
        if not verification.ran_on(target):
            raise TargetUnavailable(f"Target {target} did not run: {verification.why_not(target)}")
    return 0
