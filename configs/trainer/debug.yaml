# A few steps through every phase, to find mistakes before a long run.
defaults: [default, _self_]

max_steps: 4
