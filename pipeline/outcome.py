"""Tell the user how the checks went, and turn that into an exit code."""

from collections.abc import Iterable, Sequence

from voxkiln.runtime.checks import Check, failed
from voxkiln.runtime.errors import CheckFailed, TargetUnavailable
from voxkiln.runtime.verification import Verification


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
