"""Tell the user how the checks went, and turn that into an exit code."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from voxkiln.runtime.console import note
from voxkiln.runtime.errors import CheckFailed, TargetUnavailable
from voxkiln.runtime.verification.checks import Check, failed
from voxkiln.runtime.verification.verdict import Verification


@dataclass(frozen=True)
class Outcome:
    """How a build or an evaluation ended."""

    headline: str | None = None
    verdict: str | None = None
    # What to point the user to.
    files: dict[str, Path] = field(default_factory=dict)
    checks: Sequence[Check] = ()
    verification: Verification | None = None
    required: Sequence[str] = ()

    @property
    def bundle(self) -> Path | None:
        return self.files.get("bundle")

    @property
    def report(self) -> Path | None:
        return self.files["report"].with_suffix(".json") if self.files else None

    def exit_code(self) -> int:
        return exit_code(self.checks, self.verification, self.required)

    def tell(self) -> int:
        for check in self.checks:
            if check.status != "passed":
                note(check_line(check))
        for line in filter(None, (self.headline, *(f"{label}: {path}" for label, path in self.files.items()))):
            print(line)
        return self.exit_code()


def check_line(check: Check) -> str:
    where = f" on {check.target}" if check.target else ""
    figure = "" if check.value is None or not check.limit else f"{check.value:.4g} (limit {check.limit:g}) "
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
