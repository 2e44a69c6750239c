"""Mono float audio: its samples, its files, and distances between two waveforms."""
