# How recordings are read, for `build voice` and `check`.
data: null # a folder with metadata.csv and wavs/
language: null
phonemizer: espeak # or graphemes
held_out: null # clips kept for validation; null is 5%, from 3 to 100
audio:
  sample_rate: null # the base's, or 22050
  trim_db: 40 # cut edges this far below the loudest frame; null keeps them
  min_seconds: 0.5
  max_seconds: 20

stage:
  prepare:
    name: prepare
    run: voxkiln.train.corpus.prepare.prepare
    extra: train
    inputs: {base: fetch, synthesized: synthesize}
    options:
      _target_: voxkiln.train.corpus.options.PrepareOptions
      data: ${data}
      language: ${language}
      phonemizer: ${phonemizer}
      audio: ${audio}
      held_out: ${held_out}
