"""Prepared clips, as the symbols, spectrograms and batches that the model is fed."""
