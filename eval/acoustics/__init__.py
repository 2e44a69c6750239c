"""Measures of the signal itself, which need no model."""
