"""Corpus reading, the VITS model and its training."""
