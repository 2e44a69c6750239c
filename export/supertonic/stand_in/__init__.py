"""Supertonic 3 with random weights: the release's files, inputs, operators and names, at any width."""
