"""`voxkiln reproduce`: build a bundle again from its manifest, and compare the two."""

import json
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

from voxkiln.export.plan import EXPORT
from voxkiln.pipeline.config.assignments import assignments
from voxkiln.pipeline.output.outcome import check_line, exit_code
from voxkiln.pipeline.reproducing.differences import MEASURED_SUFFIXES, UNREADABLE, first_difference, worst_array
from voxkiln.pipeline.reproducing.rebuild import Rebuild
from voxkiln.pipeline.running.cache import Cache
from voxkiln.pipeline.running.runner import each_stage
from voxkiln.runtime.bundle.manifest import AXMODEL, Bundle
from voxkiln.runtime.bundle.origin import ORIGIN, Origin
from voxkiln.runtime.bundle.probes import is_of_first_release
from voxkiln.runtime.errors import first_line
from voxkiln.runtime.storage import cache_folder, sha256
from voxkiln.runtime.verification.checks import Check, failed
from voxkiln.runtime.verification.tolerances import TOLERANCES

SMALLEST_SNR_DB = 60.0
IDENTICAL = "the same bytes"


def run(arguments: Namespace) -> int:
    bundle = Bundle.open(arguments.bundle)
    rebuild = Rebuild(bundle)
    plan = rebuild.plan(assignments(arguments.words))
    with Cache(cache_folder()).workspace() as workspace:
        outputs = {}
        # The rebuild gets an empty, temporary cache, so that nothing is reused and nothing is kept.
        for name, outputs[name] in each_stage(plan, Cache(workspace / "cache"), workspace):
            if (outputs[name] / ORIGIN).is_file():
                rebuild.check_source(Origin.read(outputs[name]))
        again = Bundle.open(outputs[EXPORT])
        names = sorted({*bundle.manifest.files, *again.manifest.files})
        checks = [_compare(name, bundle, again, trained=rebuild.from_checkpoint) for name in names]
    then, now = bundle.manifest.versions, again.manifest.versions
    versions = {name: {"then": then[name], "now": now[name]} for name in now if then.get(name, now[name]) != now[name]}
    verdict = "different" if failed(checks) else "reproduced"
    if arguments.json:
        result = {"verdict": verdict, "weights": bundle.manifest.weights, "versions": versions}
        print(json.dumps(result | {"checks": [asdict(check) for check in checks]}, indent=2))
        return exit_code(checks, None, [])
    for check in checks:
        if check.reason != IDENTICAL:
            print(check_line(check))
    for name, pair in versions.items():
        print(f"{name} was {pair['then']} and is now {pair['now']}")
    if failed(checks) and not versions:
        print("The libraries have the same versions, so the bundle or voxkiln's own code has changed.")
    identical = sum(check.reason == IDENTICAL for check in checks)
    print(f"{bundle.label}: {verdict}; {identical} of {len(checks)} files have the same bytes")
    return exit_code(checks, None, [])


def _compare(name: str, bundle: Bundle, again: Bundle, *, trained: bool) -> Check:
    listed, old, new = bundle.manifest.files.get(name), bundle.folder / name, again.folder / name
    if name not in again.manifest.files:
        if name.endswith(AXMODEL):
            return Check(name, None, "not_run", reason="compiled files are exempt")
        if trained and name in (licence.file for licence in bundle.manifest.licences):
            return Check(name, None, "not_run", reason="it came with the base voice, not with the checkpoint")
        return Check(name, None, "failed", reason="the new build has no such file")
    if listed is None and name.startswith("probes/") and is_of_first_release(bundle):
        return Check(name, None, "not_run", reason="its release recorded no such probe")
    if listed is None or not old.is_file():
        return Check(name, None, "failed", reason="only the new build has it")
    present, wanted = sha256(old), again.manifest.files[name].sha256
    if present == wanted == listed.sha256:
        return Check(name, None, "passed", reason=IDENTICAL)
    if present == listed.sha256 and name.endswith(MEASURED_SUFFIXES):
        return _compare_arrays(name, old, new, _smallest_snr_db(bundle))
    place = "" if present == wanted else f"first differs at {first_difference(old, new)}"
    altered = "" if present == listed.sha256 else "does not match its own manifest"
    return Check(name, None, "failed", reason=", and ".join(filter(None, (place, altered))))


def _smallest_snr_db(bundle: Bundle) -> float:
    return TOLERANCES["pulses", "fp32"].limit if bundle.manifest.has_pulses else SMALLEST_SNR_DB


def _compare_arrays(name: str, old: Path, new: Path, smallest_snr_db: float) -> Check:
    try:
        snr, array = worst_array(old, new)
    except UNREADABLE as error:
        return Check(name, None, "failed", reason=f"it is damaged ({first_line(error)})")
    return Check.at_least(name, None, snr, smallest_snr_db, f"SNR in dB of {array}")
