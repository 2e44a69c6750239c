"""Precision passes. Nothing here knows a model family."""

from voxkiln.quantize.applying import PRECISIONS, quantize

__all__ = ["PRECISIONS", "quantize"]
