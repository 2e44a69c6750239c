"""Read an ONNX file, less any weights that it keeps in other files."""

from pathlib import Path

import onnx
from google.protobuf.message import DecodeError

from voxkiln.runtime.errors import ModelFault


def read_onnx(path: Path) -> onnx.ModelProto:
    try:
        model = onnx.load_model_from_string(path.read_bytes())
    except DecodeError:
        model = None
    if model is None or not model.graph.output or not model.opset_import:
        raise ModelFault(f"{path} is truncated or is not an ONNX model. Download or copy it again.")
    return model
