"""Benchmarks of voxkiln against its peers. `python -m bench` runs them; docs/performance.md has the figures."""
