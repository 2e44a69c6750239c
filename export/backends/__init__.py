"""A back end turns any family's float graphs into the files for one kind of hardware.

Each module here is named after a format, and exposes its `BACKEND`. The module of the same name in `runtime/backends`
has that format's targets and file checks.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from voxkiln.export.plan import Plan
from voxkiln.runtime.options import Options
from voxkiln.runtime.plugins import find_plugin, plugin_names


@dataclass(frozen=True)
class FamilyTraits:
    """All that a back end may know about a family."""

    name: str
    # The precisions of each format that another program has fixed for this family. The first is the default.
    own_formats: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # False for a family that has only its own formats.
    gives_float_graphs: bool = True
    # Whether its verifier can judge speech in fp16 or int8, as a `ChainVerifier` can.
    takes_reduced_precision: bool = True
    # Why its graphs cannot have a fixed length, and what to use instead, or None if they can.
    why_not_static: str | None = None
    # The one format for which it makes graphs of fixed length by itself, and other names for their compiled files.
    own_static_format: str | None = None
    compiled_names: Mapping[str, str] = field(default_factory=dict)
    # Whether its finaliser can describe a bundle to the web page.
    has_page: bool = False


class FloatOptions(Options):
    """What a back end asks of a family's float graphs."""

    # Whether the part of the model that suits a device is a graph of its own.
    split: bool = False

    @property
    def manifest_fields(self) -> dict[str, Any]:
        """Whole float graphs are ordinary ONNX files. Split ones are of no use until a back end has taken them."""
        return {"format": "float" if self.split else "onnx", "format_version": 1 + self.split, "precision": "fp32"}


class Backend(ABC):
    # Keys that say where or with what program to build. They stay out of the manifest.
    unrecorded: ClassVar[frozenset[str]] = frozenset()

    @abstractmethod
    def precisions(self, family: FamilyTraits) -> Sequence[str]:
        """The first is the default."""

    def keys(self, family: FamilyTraits) -> Sequence[type[Options]]:
        """The keys that this back end adds to the family's recipes."""
        return ()

    @abstractmethod
    def add_stages(self, plan: Plan, keys: Options, family: FamilyTraits, floats: Path) -> Path:
        """Add the stages that turn the float bundle into this format, and return the last one's folder."""

    def commands(self, keys: Options) -> dict[str, str]:
        """For each of its targets that is another program, the command that the user gave to start it."""
        return {}


def backends() -> dict[str, Backend]:
    return {name: find_plugin(__name__, "format", name).BACKEND for name in plugin_names(__name__)}
