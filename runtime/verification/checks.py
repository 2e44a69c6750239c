"""The outcome of one check. What did not run is never shown as passed."""

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from voxkiln.runtime.storage import read_json, write_json

CHECKS = "checks.json"
Status = Literal["passed", "failed", "not_run"]


@dataclass(frozen=True)
class Check:
    name: str
    # None for a check on the files alone.
    target: str | None
    status: Status
    value: float | None = None
    limit: float | None = None
    reason: str = ""
    # What the verdict has to add: a language that could not be tried, or a graph that left its target.
    caveat: str = ""

    @classmethod
    def at_most(cls, name: str, target: str | None, value: float, limit: float, what: str) -> "Check":
        return cls._measured(name, target, value, limit, what, value <= limit)

    @classmethod
    def at_least(cls, name: str, target: str | None, value: float, limit: float, what: str) -> "Check":
        return cls._measured(name, target, value, limit, what, value >= limit)

    @classmethod
    def without_faults(cls, name: str, target: str | None, faults: Iterable[str], otherwise: str) -> "Check":
        """A check that fails if there are any `faults`, and lists them. If it passes, its reason is `otherwise`."""
        found = list(faults)
        more = f"; and {len(found) - 5} more" if len(found) > 5 else ""
        reason = "; ".join(found[:5]) + more if found else otherwise
        return cls(name, target, "failed" if found else "passed", len(found), 0, reason)

    @classmethod
    def _measured(cls, name: str, target: str | None, value: float, limit: float, what: str, ok: bool) -> "Check":
        if not math.isfinite(value):
            return cls(name, target, "failed", None, limit, f"{what} is not finite")
        return cls(name, target, "passed" if ok else "failed", float(value), limit, what)


def failed(checks: Iterable[Check]) -> list[Check]:
    return [check for check in checks if check.status == "failed"]


def write_checks(folder: Path, checks: Iterable[Check]) -> None:
    """Leave a stage's checks where the runner looks for them."""
    write_json(folder / CHECKS, [asdict(check) for check in checks])


def read_checks(folder: Path) -> list[Check]:
    return [Check(**fields) for fields in read_json(folder / CHECKS)] if (folder / CHECKS).is_file() else []
