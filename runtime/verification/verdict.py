"""Prove a bundle from its own files: hashes first, then its probes on each target."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from voxkiln.runtime.audio.samples import fault_in
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.engines import engine_class, place, target_plan
from voxkiln.runtime.errors import TargetUnavailable, VoxkilnError
from voxkiln.runtime.speaker import Speaker
from voxkiln.runtime.storage import sha256
from voxkiln.runtime.verification.checks import Check, failed

NOT_RUN = "not run on its target"
AUDIBLE = "audible"


@dataclass(frozen=True)
class Verification:
    bundle: Bundle
    checks: list[Check]

    def ran_on(self, target: str) -> bool:
        """Whether every check ran there. A target that could run only some graphs has proven nothing."""
        statuses = {check.status for check in self.checks if check.target == target}
        return bool(statuses) and "not_run" not in statuses

    def why_not(self, target: str) -> str:
        reasons = (check.reason for check in self.checks if check.target == target and check.status == "not_run")
        return next(reasons, f"Target {target} was not tried.")

    @property
    def verdict(self) -> str:
        """`verified on TARGET`, `not run on its target` or `failed`."""
        if failed(self.checks):
            return "failed"
        tried = dict.fromkeys(check.target for check in self.checks if check.target)
        proven = [target for target in tried if self.ran_on(target) and self._is_proof(target)]
        return f"verified on {' and '.join(proven)}" if proven else NOT_RUN

    def _is_proof(self, target: str) -> bool:
        plan, placement = target_plan(self.bundle), place(self.bundle, target)
        kind, proofs = engine_class(self.bundle), {*plan.made_for, *plan.on_request}
        return all(
            placement.name_for(name) in proofs for name in kind.graphs(self.bundle) if name not in kind.fallbacks
        )

    def as_json(self) -> dict[str, Any]:
        checks = [asdict(check) for check in self.checks]
        return {"verdict": self.verdict, "weights": self.bundle.manifest.weights, "checks": checks}


def verify(path: str | Path, targets: Sequence[str] = ()) -> Verification:
    """Check a bundle on `targets`, or on those it was made for. A missing target is `not_run`."""
    return verify_bundle(Bundle.open(path), [targets] if isinstance(targets, str) else targets, {})


def verify_bundle(bundle: Bundle, targets: Sequence[str], commands: Mapping[str, str]) -> Verification:
    wanted = targets or usual_targets(bundle)
    for target in wanted:
        place(bundle, target)
    count = len(bundle.manifest.files)
    files = Check.without_faults("hashes", None, _changed_files(bundle), f"{count} files match the manifest")
    checks = [files] if files.status == "failed" else [files, audible_check(bundle)]
    for target in wanted:
        if files.status == "failed":
            checks.append(Check("probes", target, "not_run", reason="the files are damaged"))
        else:
            checks.extend(_replay(bundle, target, commands))
    # Checks on the files alone come once from each target.
    return Verification(bundle, list(dict.fromkeys(checks)))


def usual_targets(bundle: Bundle) -> list[str]:
    plan = target_plan(bundle)
    return list(dict.fromkeys((plan.default, *plan.made_for)))


def _changed_files(bundle: Bundle) -> Iterator[str]:
    for name, record in bundle.manifest.files.items():
        if not (bundle.folder / name).is_file():
            yield f"{name} is missing"
        elif sha256(bundle.folder / name) != record.sha256:
            yield f"{name} has changed"


def audible_check(bundle: Bundle) -> Check:
    """Silence equals silence, so a faithful export of a dead model passes every other check."""
    try:
        speech = engine_class(bundle).probed_speech(bundle)
    except VoxkilnError as error:
        # Replaying them fails, and says so.
        return Check(AUDIBLE, None, "not_run", reason=str(error))
    faults = (f"{fault} for probe {name}" for name, audio in speech.items() if (fault := fault_in(audio)))
    return Check.without_faults(AUDIBLE, None, faults, "the speech that the probes are held to is not silent")


def _replay(bundle: Bundle, target: str, commands: Mapping[str, str]) -> Iterator[Check]:
    try:
        with Speaker(bundle, target, commands) as speaker:
            runtime = speaker.engine.placement.describe()
            for index, check in enumerate(speaker.engine.checks()):
                yield replace(check, reason=f"{check.reason} [{runtime}]") if index == 0 else check
    except TargetUnavailable as error:
        yield Check("probes", target, "not_run", reason=str(error))
    except VoxkilnError as error:
        yield Check("probes", target, "failed", reason=str(error))
