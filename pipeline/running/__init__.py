"""Planning stages, running them, and keeping their results."""
