# What every recipe has.
defaults:
  - scoring
  - _self_

until: null # the last stage to run
require: [] # exit 3 unless these targets ran
