"""Each module is a recipe: its typed `Keys`, whose defaults are in `configs/recipe/`, and `stages(keys, plan)`."""
