"""VITS voices in other projects' conventions (Mimic3, Coqui, MMS), which phoonnx knows how to feed."""

from typing import NoReturn

from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.engines import Family
from voxkiln.runtime.engines.phoonnx.engine import PhoonnxEngine
from voxkiln.runtime.errors import InputError


def _bare_only(bundle: Bundle) -> NoReturn:
    raise InputError(f"{bundle.folder} is a bare voice, which has no probes to verify.")


FAMILY = Family(PhoonnxEngine, _bare_only, _bare_only, lambda _: ["model"])
