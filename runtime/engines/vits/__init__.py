"""Piper-style VITS voices."""

from voxkiln.runtime.engines import Family, is_split
from voxkiln.runtime.engines.vits.engine import VitsEngine
from voxkiln.runtime.engines.vits.layout import graph_specs
from voxkiln.runtime.engines.vits.verifier import VitsVerifier

FAMILY = Family(VitsEngine, VitsVerifier, graph_specs, lambda bundle: ["decoder" if is_split(bundle) else "model"])
