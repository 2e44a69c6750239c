# @package _global_
# Export Supertonic 3 as static buckets for Axera's Pulsar2 compiler, or as dynamic graphs for a CPU.
defaults:
  - /build
  - /pulsar2
  - _self_

out: out/supertonic
source: Supertone/supertonic-3 # a hub id, a folder with onnx/ and voice_styles/, or stand-in
revision: null # the default source is pinned
styles: null # a voice file, or a folder of them, to add to the makers' ten
format: pulsar2 # or onnx, webgpu
precision: null # u16 for pulsar2, fp32 for the others

buckets: [96, 192] # each is N, or TOKENSxFRAMES; a frame is 70 ms
exact_snr_db: null # the least SNR that the exact rewrites may leave, from 60; null follows the source's own rounding
erf_snr_db: null # the same for the Erf approximation, from 25

stand_in:
  width: 32 # the release's is 512
  simplify: true
