"""Run a plan's stages in order, skipping each one whose result is already in the cache."""

import errno
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from voxkiln.export.plan import EXPORT, PRIVATE_KEYS, Deferred, Plan, Stage
from voxkiln.pipeline.running.cache import Cache, code_version
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.console import note
from voxkiln.runtime.errors import first_line
from voxkiln.runtime.storage import digest
from voxkiln.runtime.verification.checks import read_checks

FULL_BELOW_BYTES = 1 << 20


def run_stages(plan: Plan, cache: Cache, workspace: Path) -> dict[str, Path]:
    """Every stage's folder, by its name. Those that are never cached last as long as `workspace`."""
    return dict(each_stage(plan, cache, workspace))


def each_stage(plan: Plan, cache: Cache, workspace: Path) -> Iterator[tuple[str, Path]]:
    folders: dict[str, Path] = {}
    # For each stage, itself and those that it was made from, by name.
    lineages: dict[str, dict[str, Stage]] = {}
    for stage in plan.stages:
        sources = {argument: name for argument, name in stage.inputs.items() if name in folders}
        earlier = {name: other for source in sources.values() for name, other in lineages[source].items()}
        lineages[stage.name] = earlier | {stage.name: stage}
        inputs = {argument: folders[name] for argument, name in sources.items()}
        job = _Job(plan, stage, inputs, lineages[stage.name], workspace / stage.name)
        folders[stage.name] = job.run() if stage.cache == "never" else job.run_cached(cache)
        yield stage.name, folders[stage.name]


@contextmanager
def _full_disk_explained(folder: Path, stage: str) -> Iterator[None]:
    """torch, safetensors and protobuf each report a full disk with an error of their own."""
    try:
        yield
    except Exception as error:
        if shutil.disk_usage(folder).free < FULL_BELOW_BYTES:
            raise OSError(errno.ENOSPC, f"The {stage} stage filled the disk ({first_line(error)})") from error
        raise


@dataclass(frozen=True)
class _Job:
    plan: Plan
    stage: Stage
    inputs: dict[str, Path]
    lineage: dict[str, Stage]
    folder: Path

    def run_cached(self, cache: Cache) -> Path:
        key, stale = self._key(cache), self.stage.stale_if
        with cache.lock(key):
            stored = cache.find(key)
            if stored is not None and self._reusable(stored) and not (stale and stale(self.stage.options, stored)):
                note(f"{self.stage.name}: unchanged")
                return stored
            folder = self.run()
            # Storing what is never reused would only replace a folder that another build may be reading.
            return cache.store(key, self.stage.name, folder) if self._reusable(folder) else folder

    def run(self) -> Path:
        note(f"{self.stage.name}:")
        started = time.monotonic()
        self.folder.mkdir()
        with _full_disk_explained(self.folder, self.stage.name):
            self.stage.run(self.stage.options, self.folder, **self.inputs)
        if self.stage.name == EXPORT:
            bundle, provenance = Bundle.open(self.folder), self._provenance()
            # A pace that was carried over is recorded as if it had been given, for `verify` and `reproduce`.
            if (keys := provenance["recipe"]["keys"]).get("speed", 1) is None:
                keys["speed"] = bundle.manifest.speed
            bundle.amend(**provenance)
        note(f"  done in {time.monotonic() - started:.1f} s")
        return self.folder

    def _reusable(self, stored: Path) -> bool:
        return self.stage.cache == "always" or all(check.status == "passed" for check in read_checks(stored))

    def _key(self, cache: Cache) -> str:
        def content(path: Path) -> str:
            # `out=` may lie inside `data=`, and must not count as a change to it.
            return cache.fingerprint(path, ignoring=self.plan.out.absolute())

        run = self.stage.run
        return digest(
            {
                "run": run.dotted_name if isinstance(run, Deferred) else f"{run.__module__}.{run.__name__}",
                "options": _as_json(self.stage.options.model_dump(), content),
                "inputs": {argument: cache.fingerprint(folder) for argument, folder in self.inputs.items()},
                "code": code_version(),
                "versions": self.stage.versions,
                "provenance": self._provenance() if self.stage.name == EXPORT else None,
            }
        )

    def _provenance(self) -> dict[str, Any]:
        """What a manifest says about how it was made, with nothing that is particular to this machine."""
        stages = self.lineage.values()
        options = {stage.name: stage.options.model_dump(exclude=PRIVATE_KEYS) for stage in stages}
        recipe = {"name": self.plan.recipe, "keys": dict(self.plan.keys), "stages": options}
        versions = {library: version for stage in stages for library, version in stage.versions.items()}
        return {"recipe": _as_json(recipe, lambda path: path.name), "versions": dict(sorted(versions.items()))}


def _as_json(value: object, for_path: Callable[[Path], str]) -> object:
    if isinstance(value, Path):
        return for_path(value)
    if isinstance(value, dict):
        return {key: _as_json(item, for_path) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json(item, for_path) for item in value]
    return value
