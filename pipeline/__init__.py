"""The command line, Hydra composition, and running and caching stages."""
