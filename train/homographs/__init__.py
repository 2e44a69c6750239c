"""Learn the table of English homographs: `python -m voxkiln.train.homographs CHECKOUT`."""
