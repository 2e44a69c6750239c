"""Precision passes. Nothing here knows a model family."""
