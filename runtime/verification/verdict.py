"""Verify a bundle from its own files: check the files first, then replay its probes on each target."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.cores import stated_threads
from voxkiln.runtime.engines import descriptor_of, family_of, place
from voxkiln.runtime.errors import SetupError, TargetUnavailable, VoxkilnError, first_line
from voxkiln.runtime.speaker import Speaker
from voxkiln.runtime.verification.checks import Check, failed
from voxkiln.runtime.verification.contents import (
    audible_check,
    contents_check,
    device_files,
    hashes_check,
    recipe_check,
)

NOT_RUN = "not run on its target"


@dataclass(frozen=True)
class Verification:
    bundle: Bundle
    checks: list[Check]

    def ran_on(self, target: str) -> bool:
        """Whether every check ran on `target`, apart from the checks that the verdict lists as caveats."""
        ran = any(check.target == target and check.status != "not_run" for check in self.checks)
        return ran and not any(self._left_out(target))

    def why_not(self, target: str) -> str:
        skipped = (check for check in self.checks if check.target == target and check.status == "not_run")
        return next((check.reason for check in (*self._left_out(target), *skipped)), f"Target {target} was not tried.")

    @property
    def verdict(self) -> str:
        """`verified on TARGET`, with any caveats in brackets; `not run on its target`; or `failed`."""
        if failed(self.checks):
            return "failed"
        tried = dict.fromkeys(check.target for check in self.checks if check.target)
        proven = [target for target in tried if self.ran_on(target) and not unproven_graphs(self.bundle, target)]
        # `native` and `cpu` are the same hardware, and the verdict should not depend on how voxkiln was installed.
        proven = [target for target in proven if target != "native" or "cpu" not in proven]
        return f"verified on {' and '.join(map(self._with_caveats, proven))}" if proven else NOT_RUN

    def as_json(self) -> dict[str, Any]:
        checks = [asdict(check) for check in self.checks]
        return {"verdict": self.verdict, "weights": self.bundle.manifest.weights, "checks": checks}

    def _left_out(self, target: str) -> Iterator[Check]:
        return (c for c in self.checks if c.target in (target, None) and c.status == "not_run" and not c.caveat)

    def _with_caveats(self, target: str) -> str:
        caveats = dict.fromkeys(c.caveat for c in self.checks if c.target in (target, None) and c.caveat)
        return f"{target} ({'; '.join(caveats)})" if caveats else target


def verify(path: str | Path, targets: Sequence[str] = ()) -> Verification:
    """Check a bundle on `targets`, or on the targets that it was made for. A missing target is `not_run`."""
    return verify_bundle(Bundle.open(path), [targets] if isinstance(targets, str) else targets, {})


def verify_bundle(bundle: Bundle, targets: Sequence[str], commands: Mapping[str, str]) -> Verification:
    stated_threads()
    wanted = targets or descriptor_of(bundle).targets_to_verify(bundle)
    for target in wanted:
        place(bundle, target)
    checks = file_checks(bundle)
    if failed(checks):
        unrun = [Check("probes", target, "not_run", reason="the files are damaged") for target in wanted]
        return Verification(bundle, checks + unrun)
    checks += _caught("probes", None, lambda: [audible_check(bundle)])
    for target in wanted:
        checks += _caught("probes", target, partial(_replay, bundle, target, commands))
    # A replay also makes some checks that need no target, so duplicates are removed.
    return Verification(bundle, list(dict.fromkeys(checks)))


def file_checks(bundle: Bundle) -> list[Check]:
    """Every check that needs no target. Each step relies on the earlier steps, so none runs after a failure."""
    steps: dict[str, Callable[[], Iterable[Check]]] = {
        "hashes": lambda: [hashes_check(bundle)],
        "contents": lambda: [contents_check(bundle), recipe_check(bundle)],
        "description": lambda: family_of(bundle).verifier(bundle).file_checks(),
        "back end's files": lambda: descriptor_of(bundle).file_checks(bundle, device_files(bundle)),
    }
    checks: list[Check] = []
    for name, step in steps.items():
        if not failed(checks):
            checks += _caught(name, None, step)
    return checks


def unproven_graphs(bundle: Bundle, target: str) -> list[str]:
    """The graphs that this placement puts on a target where passing proves nothing."""
    placement, family = place(bundle, target), family_of(bundle)
    graphs = (name for name in family.graph_names(bundle) if name not in family.fallbacks)
    return [name for name in graphs if placement.name_for(name) not in descriptor_of(bundle).proofs]


def _replay(bundle: Bundle, target: str, commands: Mapping[str, str]) -> Iterator[Check]:
    with Speaker(bundle, target, commands) as speaker:
        placement, replay = speaker.engine.placement, family_of(bundle).verifier(bundle).replay(speaker.engine)
        runtime = placement.describe()
        for index, check in enumerate(descriptor_of(bundle).observing(bundle, placement, replay)):
            yield replace(check, reason=f"{check.reason} [{runtime}]") if index == 0 else check
    if set(placement.names) & set(descriptor_of(bundle).proofs):
        for graph in unproven_graphs(bundle, target):
            yield Check(graph, target, "not_run", reason=f"it ran on {placement.name_for(graph)}, which proves nothing")


def _caught(name: str, target: str | None, checks: Callable[[], Iterable[Check]]) -> Iterator[Check]:
    """Yield the checks. An error that stops them becomes a last check, which is failed or not run."""
    try:
        yield from checks()
    except TargetUnavailable as error:
        yield Check(name, target, "not_run", reason=str(error))
    except (SetupError, OSError):
        raise
    except VoxkilnError as error:
        yield Check(name, target, "failed", reason=str(error))
    except Exception as error:  # A malformed file can raise anything, and must fail verification.
        if os.environ.get("VOXKILN_TRACEBACK"):
            raise
        yield Check(name, target, "failed", reason=f"a file is malformed ({type(error).__name__}: {first_line(error)})")
