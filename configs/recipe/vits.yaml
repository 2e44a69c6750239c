# @package _global_
# Export an existing VITS checkpoint or published voice.
defaults:
  - /build
  - /precision
  - /pulsar2
  - _self_

out: out/vits
source: en_US-ljspeech-medium # a catalogue name, an .onnx file or a .ckpt file
revision: null # of the catalogue
voice_json: null # the source's JSON, when it does not lie beside it
allow_phonemizer_change: false # export even if the phonemizer's version does not read as the one in training did
format: onnx # or webgpu, pulsar2
precision: null # fp32, or u16 for pulsar2. onnx also has fp16, int8 and auto, and webgpu fp16
page: true # for webgpu: add a web page that speaks it. Needs npm
sherpa_words: 50000 # for onnx: how many of the language's commonest words go into sherpa-onnx's lexicon.txt
tile_frames: 128 # the length of pulsar2's decoder
budget: 0.5 # the log-mel distance from the source, in dB, that fp16, int8 and auto may cost
fast: true # rewrite the graph for speed on a CPU; false keeps plain convolutions
