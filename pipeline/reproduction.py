"""Turn a manifest back into the recipe that made it, with the same sources."""

import pkgutil
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from voxkiln.pipeline.compose import Config, compose_recipe
from voxkiln.pipeline.recipe import Declaration, Recipe, plan, typed_key
from voxkiln.runtime.bundle import Bundle
from voxkiln.runtime.errors import InputError, unknown
from voxkiln.runtime.origin import STAND_IN, Origin


class Provenance(BaseModel):
    """A manifest's `recipe`: each stage's options, with only the last part of any path."""

    name: str
    stages: dict[str, dict[str, Any]]


class Rebuild:
    def __init__(self, bundle: Bundle) -> None:
        source = bundle.manifest.source
        try:
            self._made = Provenance.model_validate(bundle.manifest.recipe)
            self.origin = Origin.model_validate(source)
        except ValidationError:
            raise InputError(f"The manifest in {bundle.folder} does not say how it was made. Build it again.") from None
        self._usual_places: dict[str, Path] = {}
        # The precision decides what some stages are called.
        precision = self._made.stages.get("export", {}).get("precision")
        naming = {"precision": str(precision)} if precision else {}
        self._config = compose_recipe(self._made.name, naming, allow_demo=False)
        ran = [declared for _, declared in self._stages()]
        trainer = next((declared for declared in ran if declared.exported_by), None)
        self.from_checkpoint = trainer is not None
        if trainer and trainer.exported_by:
            later = {declared.name: self._made.stages[declared.name] for declared in ran[ran.index(trainer) + 1 :]}
            self._made = Provenance(name=trainer.exported_by, stages={"fetch": {"source": self.origin.name}, **later})
            self._config = compose_recipe(trainer.exported_by, naming)
            self._usual_places["source"] = bundle.folder.absolute().parent / "checkpoints" / Path(self.origin.name).name

    def recipe(self, paths: Mapping[str, str]) -> Recipe:
        """`paths` says where the local sources are now, by key."""
        keys, places = self._keys()
        for key, path in paths.items():
            if key not in places:
                raise unknown("local source", key, places)
            if not Path(path).expanduser().exists():
                raise InputError(f"{key}={path} does not exist. Check the path.")
        given = {key: str(path) for key, path in self._usual_places.items() if path.is_file()} | dict(paths)
        if wanted := [f"{key}=PATH (its {keys[key]})" for key, local in places.items() if local and key not in given]:
            raise InputError(f"This bundle was made from local files. Add {' and '.join(wanted)}.")
        keys |= given | {"revision": None if "source" in given else self.origin.revision}

        # Plain values go in as keys, which decides the stages that run. Lists go straight to their stage.
        plain = {key: _as_typed(value) for key, value in keys.items() if not isinstance(value, list)}
        config = compose_recipe(self._made.name, plain, allow_demo=False)
        kept = [index for index, declared in self._stages() if declared.reproducible]
        for index, field, value in self._options():
            if isinstance(value, list):
                config.values["stages"][index]["options"][field] = value
        trees = (
            tree | {"stages": [tree["stages"][index] for index in kept]} for tree in (config.values, config.written)
        )
        return replace(plan(self._made.name, Config(*trees)), environment={})

    def check_source(self, found: Origin) -> None:
        if self.origin.name == STAND_IN:
            return
        changed = [name for name, expected in self.origin.files.items() if found.files.get(name) != expected]
        if changed or found.sha256 != self.origin.sha256:
            name = changed[0] if changed else "the model"
            expected = self.origin.files.get(name, self.origin.sha256)
            raise InputError(f"{found.name} is not what the bundle was made from: {name} must have SHA-256 {expected}.")

    def _stages(self) -> Iterator[tuple[int, Declaration]]:
        for index, entry in enumerate(self._config.values["stages"]):
            if entry["name"] in self._made.stages:
                yield index, Declaration.model_validate(entry)

    def _options(self) -> Iterator[tuple[int, str, Any]]:
        """Only those that the recipe itself sets. A manifest may be a stranger's, and must never name code to run."""
        for index, declared in self._stages():
            for field, value in self._made.stages[declared.name].items():
                if declared.reproducible and field in declared.options and field != "_target_":
                    yield index, field, value

    def _keys(self) -> tuple[dict[str, Any], dict[str, bool]]:
        """The recipe's keys as they were; and for those that take a path, whether they were given one."""
        keys, places = {}, {}
        published = self.origin.repo is not None or self.origin.name == STAND_IN
        for index, field, value in self._options():
            keys[key := typed_key(self._config, index, field)] = value
            kind = pkgutil.resolve_name(self._config.values["stages"][index]["options"]["_target_"])
            if value is not None and Path in (types := _types_in(kind.model_fields[field].annotation)):
                places[key] = not (str in types and published)
        return keys, places


def _as_typed(value: object) -> str:
    return "null" if value is None else str(value)


def _types_in(annotation: object) -> list[object]:
    return [annotation, *(inner for part in get_args(annotation) for inner in _types_in(part))]
