"""Hydra configuration: recipes, models, trainers, experiments and test sentences."""
