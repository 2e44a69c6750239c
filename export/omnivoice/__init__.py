"""OmniVoice: from its checkpoint to graphs for ONNX Runtime on WebGPU."""
