"""The options of the VITS stages."""

from typing import Literal

from voxkiln.runtime.options import ExistingPath, Options, PathOrName


class FetchOptions(Options):
    source: PathOrName
    revision: str | None = None
    voice_json: ExistingPath | None = None


class ExportOptions(Options):
    format: Literal["onnx"] = "onnx"
    # The export itself is always fp32. The precision stage makes the others from it.
    precision: Literal["fp32", "fp16", "int8", "auto"] = "fp32"
    fast: bool = True
