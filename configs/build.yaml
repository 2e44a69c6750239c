# What every recipe has.
defaults:
  - scoring
  - _self_

until: null # the last stage to run
lexicon: null # a file of words and their readings, stored in the bundle; null keeps the voice's own
speed: null # the pace that the bundle speaks at unless told otherwise; null keeps the voice's own, or else is 1
release: # for the manifest and the card
  name: null # also names a VITS voice's files
  license: null # such as cc-by-4.0
  license_file: null
  credit: null
  dataset: null
require: [] # exit 3 unless these targets ran
