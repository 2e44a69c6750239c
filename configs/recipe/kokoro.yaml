# @package _global_
# Export Kokoro 82M.
defaults:
  - /build
  - /precision
  - /kokoro
  - _self_

out: out/kokoro
languages: null # such as [en,es]; the default is all that have a voice
format: audiocpp # audiocpp, crispasr, onnx or webgpu
