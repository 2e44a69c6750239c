"""From words and YAML files to a recipe's keys, through Hydra."""
