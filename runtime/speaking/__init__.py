"""The one way from text to speech. `say`, the servers and the screen reader's module are all fronts on it.

text, in pieces ─ reading ─ passages ─ voicing ─ audio with word times ─ levels ─ speech
"""
