# @package _global_
# Export OmniVoice as graphs for ONNX Runtime on WebGPU.
defaults:
  - /build
  - _self_

out: out/omnivoice
source: k2-fsa/OmniVoice # a hub id, a folder in that repository's layout, or stand-in
revision: null # of the hub repository
format: lean # or bridge, for the OmniVoice Vulkan Bridge
precision: fp16 # of the backbone; or fp32. The codec is always fp32
refresh: 8 # the bundle's default steps between cache refreshes: 1 is exact, 0 is never

eval:
  count: 4 # each sentence takes 64 passes of the model, and is spoken twice
