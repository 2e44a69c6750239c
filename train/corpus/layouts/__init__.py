"""Readers for the layouts that other projects give their corpora. `metadata.py` chooses one, and reads tables."""
