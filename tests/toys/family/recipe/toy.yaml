defaults:
  - /build

out: out/toy
format: onnx
precision: null
