"""The options of the VITS stages."""

from typing import Literal

from voxkiln.runtime.options import ExistingPath, Options, PathOrName


class FetchOptions(Options):
    source: PathOrName
    revision: str | None = None
    voice_json: ExistingPath | None = None


class ExportOptions(Options):
    format: Literal["onnx"] = "onnx"
    precision: Literal["fp32"] = "fp32"
    fast: bool = True
