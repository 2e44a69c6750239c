"""Fit Kokoro to one speaker, from a minute or so of recordings."""
