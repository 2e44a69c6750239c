"""voxkiln's own CPU kernels, and the layers of a bundle that run on them."""
