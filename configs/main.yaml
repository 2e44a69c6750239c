# Where composing a build starts. An experiment is appended, so that it may override the recipe's groups.
defaults:
  - recipe: vits
