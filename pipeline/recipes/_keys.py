"""The keys that every recipe has, and those that the back ends add to it."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Self, cast

from pydantic import create_model, model_validator

from voxkiln.eval.options import EvalOptions
from voxkiln.export.backends import Backend, FamilyTraits, backends
from voxkiln.export.speaking import FinaliseOptions
from voxkiln.runtime.bundle.manifest import LEXICON, Bundle, Manifest
from voxkiln.runtime.bundle.speaking import Speaking
from voxkiln.runtime.engines import descriptor_of
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.options import DeviceChoice, ListOf

# Other common spellings of a precision, in lower case.
_SPELLINGS = {"q8": "q8_0", "f32": "fp32"}


class BuildKeys(FinaliseOptions):
    family: ClassVar[FamilyTraits]
    # These say where and how far to build, and so stay out of the manifest.
    unrecorded: ClassVar[set[str]] = {"out", "until", "require", "eval"}

    out: Path
    until: str | None
    require: ListOf[str]
    eval: EvalOptions
    format: str
    precision: str

    @model_validator(mode="before")
    @classmethod
    def _precision_suits_the_format(cls, keys: dict[str, Any]) -> dict[str, Any]:
        choices = cls._precisions(format := str(keys.get("format")))
        given = str(keys.get("precision") or choices[0])
        if (precision := _SPELLINGS.get(given.lower(), given.lower())) not in choices:
            listed = " or ".join(filter(None, (", ".join(choices[:-1]), choices[-1])))
            raise ValueError(f"format={format} does not come in precision={given}. Use {listed}")
        return keys | {"precision": precision}

    @classmethod
    def _precisions(cls, format: str) -> Sequence[str]:
        offered = backends_for(cls.family)
        if format in offered:
            return offered[format].precisions(cls.family)
        if format in cls.family.own_formats:
            return cls.family.own_formats[format]
        if format in backends() and _is_refused(cls.family, format):
            raise InputError(f"format={format}: {cls.family.why_not_static}.")
        possible = ", ".join([*cls.family.own_formats, *offered])
        raise InputError(f"format={format} is not a format of {cls.family.name}. Use one of: {possible}.")

    def scoring_on(self, device: DeviceChoice) -> Self:
        """The scorers run where the voice is made, unless `eval.device` names a device."""
        scoring = self.eval.model_copy(update={"device": device}) if self.eval.device == "auto" else self.eval
        return self.model_copy(update={"eval": scoring})

    def with_speaking_of_source(self) -> Self:
        """Where `source=` is a bundle's folder, its lexicon and its pace stand in for the keys that were not given."""
        if not isinstance(source := dict(self).get("source"), Path):
            return self
        try:
            bundle = Bundle.open(source if source.is_dir() else source.parent)
        except InputError:
            return self
        if bundle.manifest.family != self.family.name:
            return self
        Speaking.of(bundle).tell_what_is_kept(self.lexicon, self.speed)
        lexicon = self.lexicon or (bundle.file(LEXICON) if bundle.manifest.lexicon else None)
        return self.model_copy(update={"lexicon": lexicon, "speed": self.speed or bundle.manifest.speed})

    @property
    def backend(self) -> Backend | None:
        """None for one of the family's own formats."""
        return backends_for(self.family).get(self.format)

    @property
    def graphs(self) -> str:
        """Whether the format wants the model `whole`, `split` or `static`."""
        return descriptor_of(planned_bundle(self.family, self.format)).graphs


def planned_bundle(family: FamilyTraits, format: str) -> Bundle:
    """A bundle with no files. Its family and format already say where it will run, and at what speeds."""
    facts: dict[str, Any] = {"precision": "", "sample_rate": 1, "weights": "real", "source": {}, "licences": []}
    return Bundle(Path(), Manifest(family=family.name, format=format, **facts))


def backends_for(family: FamilyTraits) -> dict[str, Backend]:
    possible = backends() if family.gives_float_graphs else {}
    return {format: backend for format, backend in possible.items() if not _is_refused(family, format)}


def with_backend_keys(keys: type[BuildKeys]) -> type[BuildKeys]:
    return _combined(keys, tuple(backends_for(keys.family).values()))


@cache
def _combined(keys: type[BuildKeys], offered: tuple[Backend, ...]) -> type[BuildKeys]:
    added = dict.fromkeys(kind for backend in offered for kind in backend.keys(keys.family))
    combined = cast(type[BuildKeys], create_model("Keys", __base__=(keys, *added)))
    combined.unrecorded = keys.unrecorded.union(*(backend.unrecorded for backend in offered))
    return combined


def _is_refused(family: FamilyTraits, format: str) -> bool:
    if not family.why_not_static or format == family.own_static_format:
        return False
    return descriptor_of(planned_bundle(family, format)).graphs == "static"
