"""Read an ONNX file, with or without the weights that it keeps in other files."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.errors import ModelFault, damaged

if TYPE_CHECKING:
    import onnx

# A change that an engine makes to a stored graph before it is opened. The path is for error messages.
Edit = Callable[["onnx.ModelProto", Path], "onnx.ModelProto"]


def read_onnx(source: Path | bytes) -> "onnx.ModelProto":
    # Importing onnx takes as long as speaking a sentence, so it is imported only where it is needed.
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


def read_with_weights(bundle: Bundle, file: str) -> "onnx.ModelProto":
    """A graph that needs no other file. onnx's own loader refuses links, and the hub's cache holds only links."""
    model = read_onnx(path := bundle.file(file))
    for weight in (weight for weight in model.graph.initializer if weight.external_data):
        place = {entry.key: entry.value for entry in weight.external_data}
        if not ("location" in place and all(place.get(key, "").isdecimal() for key in ("offset", "length"))):
            raise damaged(path, f"it does not say where {weight.name} is kept")
        with bundle.file(place["location"]).open("rb") as stream:
            stream.seek(int(place["offset"]))
            weight.raw_data = stream.read(min(int(place["length"]), bundle.manifest.files[place["location"]].bytes))
        weight.ClearField("external_data")
        weight.ClearField("data_location")
    return model


def external_files(model: "onnx.ModelProto") -> tuple[str, ...]:
    entries = (entry for weight in model.graph.initializer for entry in weight.external_data)
    return tuple(dict.fromkeys(entry.value for entry in entries if entry.key == "location"))
