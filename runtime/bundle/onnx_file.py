"""Read an ONNX file, less any weights that it keeps in other files."""

from pathlib import Path
from typing import TYPE_CHECKING

from voxkiln.runtime.errors import ModelFault

if TYPE_CHECKING:
    import onnx


def read_onnx(source: Path | bytes) -> "onnx.ModelProto":
    # It takes as long to import as a sentence does to speak, so nothing on the way to `native` does so at the top.
    import onnx
    from google.protobuf.message import DecodeError

    try:
        model = onnx.load_model_from_string(source.read_bytes() if isinstance(source, Path) else source)
    except DecodeError:
        model = None
    if model is None or not model.graph.output or not model.opset_import:
        label = source if isinstance(source, Path) else "The graph"
        raise ModelFault(f"{label} is truncated or is not an ONNX model. Download or copy it again.")
    return model


def external_files(model: "onnx.ModelProto") -> tuple[str, ...]:
    entries = (entry for weight in model.graph.initializer for entry in weight.external_data)
    return tuple(dict.fromkeys(entry.value for entry in entries if entry.key == "location"))
