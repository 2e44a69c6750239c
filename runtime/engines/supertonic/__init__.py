"""Supertonic 3, from its dynamic graphs or from static buckets."""

from voxkiln.runtime.engines.supertonic.engine import SupertonicEngine

ENGINE = SupertonicEngine
