"""A training run: where it starts, its steps, its validation and its checkpoints."""
