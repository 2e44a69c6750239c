"""Supertonic 3, from its dynamic graphs or from static buckets."""

from voxkiln.runtime.engines import Family
from voxkiln.runtime.engines.supertonic.engine import SupertonicEngine
from voxkiln.runtime.engines.supertonic.layout import graph_specs
from voxkiln.runtime.engines.supertonic.verifier import SupertonicVerifier

FAMILY = Family(
    SupertonicEngine, SupertonicVerifier, graph_specs, lambda _: ["estimator", "vocoder"], speeds=(0.7, 2.0)
)
