# What a Hydra launcher is given. The sweep is already expanded, so a job needs only its number.
job: 0
hydra:
  output_subdir: null
