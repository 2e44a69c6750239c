# @package _global_
# A few steps through every phase, to find mistakes before a long run.
defaults: [default@trainer, _self_]

trainer:
  max_steps: 4
eval:
  intelligible: false
  natural: false
