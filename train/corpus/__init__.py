"""From a folder of recordings to clips ready for training."""
