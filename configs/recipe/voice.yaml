# @package _global_
# From recordings to a verified voice.
defaults:
  - /build
  - /precision
  - /pulsar2
  - /corpus
  - /model: medium
  - /trainer: default
  - _self_

out: out/voice
mode: train # adapt makes a likeness in minutes on a CPU; auto does so where there is no GPU
decoder: auto # source-filter learns a speaker in minutes; hifi-gan is VITS's own, and takes hours on a GPU
base: null # a catalogue name, an .onnx file or a .ckpt file to start from; auto picks the closest
base_speaker: null # start from this one of the base's speakers, as a single voice
base_candidates: null # what base=auto chooses among; null is the catalogue's voices in this language
revision: null # of the catalogue
voice_json: null # the base's JSON, when it does not lie beside it
restart: false # set out/checkpoints aside instead of resuming
logger: tensorboard # csv, null, or {_target_: module.Class} with its arguments
callbacks: null # NAME: {_target_: module.Class} with its arguments, for each
allow_phonemizer_change: false # export even if the phonemizer's version does not read as the one in training did
format: onnx # or webgpu, pulsar2
precision: null # fp32, or u16 for pulsar2. onnx also has fp16, int8 and auto, and webgpu fp16
page: true # for webgpu: add a web page that speaks it. Needs npm
sherpa_words: 50000 # for onnx: how many of the language's commonest words go into sherpa-onnx's lexicon.txt
tile_frames: 128 # the length of pulsar2's decoder
budget: 0.5 # the log-mel distance from the float voice, in dB, that those three may cost
fast: true # rewrite the graph for speed on a CPU; false keeps plain convolutions
adapt:
  steps: 400
  max_minutes: 5 # how much of the corpus to learn from
teacher: null # a bundle or a published voice that speaks the corpus, in place of data=
teacher_voice: null # one of its voices, a blend, or a recording for it to clone
sentences: null # a text file for it to speak; null is 40 English ones
teacher_clips: null # speak only this many
teacher_check: true # drop the clips that eval.whisper hears otherwise

eval:
  gate: null # against eval.baseline alone: a new speaker may be harder to recognise than the base, and not broken
