# How recordings are read, for `build voice` and `check`.
data: null # a folder with metadata.csv and wavs/, or in another layout of docs/corpora.md
language: null
phonemizer: null # null is espeak, or what phoonnx made the dataset or the base with; graphemes, phonemes, one of phoonnx's, or {_target_: module.Class}
lexicon: null # a file of words and their readings, for the transcripts too
metadata: # null is worked out from the file
  file: null # inside data, or an absolute path
  encoding: null # UTF-8, or what a byte order mark says
  delimiter: null # bar, tab, comma or semicolon
  quoting: null # csv, or none to keep every quotation mark
  columns: null # such as id,speaker,text; also raw and skip
  speakers: null # use only these speakers' rows
speaker: null # adds these recordings to a voice as one more speaker, of this name
held_out: null # clips kept for validation; null is 5%, from 3 to 100
audio:
  sample_rate: null # the base's, or 22050
  trim_db: 40 # cut edges this far below the loudest frame; null keeps them
  min_seconds: 0.15
  max_seconds: 20
  check_fit: true # stop before training where the texts do not fit the recordings
