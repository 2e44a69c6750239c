"""Turn a manifest back into the plan that made it, with the same sources."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from voxkiln.export.plan import EXPORT, Plan
from voxkiln.export.release import OWN
from voxkiln.pipeline.building import keys_of, plan_build
from voxkiln.pipeline.recipes._keys import BuildKeys
from voxkiln.pipeline.stages.clone_options import FITTED
from voxkiln.runtime.bundle.manifest import LEXICON, Bundle
from voxkiln.runtime.bundle.origin import STAND_IN, Origin
from voxkiln.runtime.errors import InputError, unknown

# A trained or cloned voice is exported again from its checkpoint or fitted files. Training is never repeated.
EXPORTED_BY = {"voice": "vits", "clone": "kokoro"}
# The bundle has its own copy of this key's file.
LICENSE_FILE = "release.license_file"


class Provenance(BaseModel):
    """A manifest's `recipe`, with only the last part of any path."""

    name: str
    stages: dict[str, dict[str, Any]]
    keys: dict[str, Any] | None = None

    def recorded_keys(self) -> dict[str, Any]:
        """An older manifest has no `keys`, so its stages' options are used, which have the same names."""
        return self.keys or {
            f"stand_in.{name}" if stage == STAND_IN else name: value
            for stage, options in self.stages.items()
            for name, value in options.items()
        }


class Rebuild:
    def __init__(self, bundle: Bundle) -> None:
        try:
            made = Provenance.model_validate(bundle.manifest.recipe)
            self.origin = Origin.model_validate(bundle.manifest.source)
        except ValidationError:
            raise InputError(f"The manifest in {bundle.folder} does not say how it was made. Build it again.") from None
        self.from_checkpoint = made.name == "voice"
        self._recipe = EXPORTED_BY.get(made.name, made.name)
        self._kind = keys_of(self._recipe)
        # A manifest is untrusted, so it must never name a program to run or a folder to write to.
        allowed = self._kind.model_fields.keys() - self._kind.unrecorded
        self._keys = {key: value for key, value in made.recorded_keys().items() if key.partition(".")[0] in allowed}
        if self._keys.get(LICENSE_FILE):
            own = (licence.file for licence in bundle.manifest.licences if licence.covers == OWN and licence.file)
            self._keys[LICENSE_FILE] = next((str(bundle.file(name)) for name in own), None)
        self._usual_places: dict[str, Path] = {}
        if bundle.manifest.lexicon:
            self._usual_places["lexicon"] = bundle.file(LEXICON)
        if self.from_checkpoint:
            self._keys |= {"source": self.origin.name, "voice_json": None}
            self._usual_places["source"] = bundle.folder.absolute().parent / "checkpoints" / Path(self.origin.name).name
        if made.name == "clone":
            fitted = bundle.folder.absolute().parent / FITTED
            self._keys["voices"], self._usual_places["voices"] = "voices", fitted / "voices"
            if self.origin.base:
                self._keys["source"], self._usual_places["source"] = self.origin.name, fitted / self.origin.name

    def plan(self, paths: Mapping[str, str]) -> Plan:
        """`paths` says where the local sources are now, by key."""
        places = self._places()
        for key, path in paths.items():
            if key not in places:
                raise unknown("local source", key, places)
            if not Path(path).expanduser().exists():
                raise InputError(f"{key}={path} does not exist. Check the path.")
        given = {key: str(path) for key, path in self._usual_places.items() if path.exists()} | dict(paths)
        if wanted := [f"{key}=PATH (it was {self._keys[key]})" for key in places if places[key] and key not in given]:
            raise InputError(f"This bundle was made from local files. Add {' and '.join(wanted)}.")
        keys = self._keys | given | {"revision": None if "source" in given else self.origin.revision, "until": EXPORT}
        # No compiler is run, even one that the environment names, since what it writes is beyond our control.
        return plan_build(self._recipe, keys | dict.fromkeys(self._kind.unrecorded - BuildKeys.unrecorded))

    def check_source(self, found: Origin) -> None:
        if self.origin.name == STAND_IN:
            return
        changed = [name for name, expected in self.origin.files.items() if found.files.get(name) != expected]
        if changed or found.sha256 != self.origin.sha256:
            name = changed[0] if changed else "the model"
            expected = self.origin.files.get(name, self.origin.sha256)
            raise InputError(f"{found.name} is not what the bundle was made from: {name} must have SHA-256 {expected}.")

    def _places(self) -> dict[str, bool]:
        """For each key that takes a path and was set, whether its value was a local path and not a name."""
        published = self.origin.repo is not None or self.origin.name == STAND_IN
        fields = self._kind.model_fields
        types = {key: _types_in(fields[key].annotation) for key in fields if self._keys.get(key) is not None}
        return {key: not (str in kinds and published) for key, kinds in types.items() if Path in kinds}


def _types_in(annotation: object) -> list[object]:
    return [annotation, *(inner for part in get_args(annotation) for inner in _types_in(part))]
