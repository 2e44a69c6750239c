# @package _global_
# From a minute or so of one person's speech to a Kokoro bundle in that voice.
defaults:
  - /build
  - /precision
  - /kokoro
  - _self_

out: out/clone
data: null # a recording, a folder of recordings, or a corpus with a metadata.csv
text: null # the script or the subtitles of such recordings; without it, Whisper writes the text
language: null # en-us, en-gb, es, fr-fr, hi, it, ja, pt-br or zh
whisper: auto # what writes or checks the text of recordings: base with text=, and otherwise small; null skips the check
metadata: # for a corpus; null is worked out from the file
  file: null
  encoding: null # also that of text=
  delimiter: null
  quoting: null
  columns: null
  speakers: null # the one speaker to clone, where the corpus names several
format: onnx # or audiocpp, crispasr, webgpu
clone:
  fit: full # style changes no weight, and gives a voice file for any stock Kokoro, which is less alike
  steps: 120 # the most that the fit takes; it stops sooner once the held-out clips no longer gain
  max_minutes: 5 # of longer recordings, the clearest clips are used
  sex: auto # female or male, for the starting voice and the voice's name; auto goes by the sound
  check_speakers: true # refuse recordings that sound like more than one person
  seed: 0
  device: auto # a GPU if there is one; or cpu, cuda
