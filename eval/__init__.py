"""Scorers and the report."""
