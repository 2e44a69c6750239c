"""Kokoro 82M, from a GGUF or an ONNX file."""

from voxkiln.runtime.engines.kokoro.engine import KokoroEngine

ENGINE = KokoroEngine
