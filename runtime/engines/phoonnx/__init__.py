"""VITS voices in other projects' conventions (Mimic3, Coqui, MMS), which phoonnx knows how to feed."""

from voxkiln.runtime.engines.phoonnx.engine import PhoonnxEngine

ENGINE = PhoonnxEngine
