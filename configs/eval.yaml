# The keys of `voxkiln eval`.
defaults:
  - scoring
  # For a build's experiment to choose from.
  - model: null
  - trainer: null
  - _self_

out: out/eval
systems: null # folders of another program's speech, to score as bundles are
eval:
  count: null
