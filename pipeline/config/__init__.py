"""Turn command-line words and YAML files into a recipe's keys, through Hydra."""
