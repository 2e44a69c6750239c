"""Piper-style VITS voices."""

from voxkiln.runtime.engines.vits.engine import VitsEngine

ENGINE = VitsEngine
