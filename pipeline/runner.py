"""Run a recipe's stages in order, skipping each one whose result is already in the cache."""

import errno
import os
import pkgutil
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from voxkiln.pipeline.cache import Cache, code_version
from voxkiln.pipeline.recipe import Recipe, Stage
from voxkiln.runtime.bundle import Bundle, find_bundle
from voxkiln.runtime.checks import read_checks
from voxkiln.runtime.console import note
from voxkiln.runtime.errors import first_line
from voxkiln.runtime.storage import digest

FULL_BELOW_BYTES = 1 << 20


@dataclass(frozen=True)
class Result:
    folder: Path
    # This stage and those it was made from, by name.
    lineage: dict[str, Stage]


def run_stages(recipe: Recipe, cache: Cache, workspace: Path) -> dict[str, Path]:
    """Every stage's folder by its output name. Those that are never cached last as long as `workspace`."""
    return dict(each_stage(recipe, cache, workspace))


def each_stage(recipe: Recipe, cache: Cache, workspace: Path) -> Iterator[tuple[str, Path]]:
    results: dict[str, Result] = {}
    for stage in recipe.stages:
        sources = {argument: results[name] for argument, name in stage.declared.inputs.items() if name in results}
        lineage = {name: earlier for result in sources.values() for name, earlier in result.lineage.items()}
        job = _Job(
            recipe,
            stage,
            {argument: result.folder for argument, result in sources.items()},
            lineage | {stage.name: stage},
            workspace / stage.name,
        )
        with _environment(recipe.environment):
            folder = job.run() if stage.declared.cache == "never" else job.run_cached(cache)
        results[stage.output] = Result(folder, job.lineage)
        yield stage.output, folder


@contextmanager
def _environment(values: dict[str, str]) -> Iterator[None]:
    previous = {key: os.environ[key] for key in values if key in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for key in values:
            del os.environ[key]
        os.environ.update(previous)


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
    recipe: Recipe
    stage: Stage
    inputs: dict[str, Path]
    lineage: dict[str, Stage]
    folder: Path

    def run_cached(self, cache: Cache) -> Path:
        key = self._key(cache)
        with cache.lock(key):
            stored = cache.find(key)
            if stored is not None and self._reusable(stored) and not self._stale(stored):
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
            pkgutil.resolve_name(self.stage.declared.run)(self.stage.options, self.folder, **self.inputs)
        if find_bundle(self.folder) == self.folder:
            Bundle.open(self.folder).amend(**self._provenance())
        note(f"  done in {time.monotonic() - started:.1f} s")
        return self.folder

    def _reusable(self, stored: Path) -> bool:
        return self.stage.declared.cache == "always" or all(check.status == "passed" for check in read_checks(stored))

    def _stale(self, stored: Path) -> bool:
        test = self.stage.declared.stale_if
        return test is not None and bool(pkgutil.resolve_name(test)(self.stage.options, stored))

    def _key(self, cache: Cache) -> str:
        def content(path: Path) -> str:
            # `out=` may lie inside `data=`, and must not count as a change to it.
            return cache.fingerprint(path, ignoring=self.recipe.out.absolute())

        return digest(
            {
                "run": self.stage.declared.run,
                "options": _as_json(self.stage.options.model_dump(), content),
                "inputs": {argument: cache.fingerprint(folder) for argument, folder in self.inputs.items()},
                "code": code_version(),
                "versions": self.stage.versions,
                "provenance": self._provenance() if self.stage.output == "bundle" else None,
            }
        )

    def _provenance(self) -> dict[str, Any]:
        """What a manifest says about how it was made, with nothing that is particular to this machine."""
        stages = self.lineage.values()
        options = {stage.name: _as_json(stage.options.model_dump(), lambda path: path.name) for stage in stages}
        versions = {library: version for stage in stages for library, version in stage.versions.items()}
        return {
            "recipe": {"name": self.recipe.name, "stages": options},
            "versions": dict(sorted(versions.items())),
        }


def _as_json(value: object, for_path: Callable[[Path], str]) -> object:
    if isinstance(value, Path):
        return for_path(value)
    if isinstance(value, dict):
        return {key: _as_json(item, for_path) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json(item, for_path) for item in value]
    return value
