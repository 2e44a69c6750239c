# The keys of `voxkiln eval`.
defaults:
  - scoring
  - _self_

out: out/eval
eval:
  count: null
