"""Kokoro 82M: its weights in, GGUF or ONNX out."""
