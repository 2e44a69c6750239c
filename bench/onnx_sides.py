"""What the rows of VITS and Kokoro share."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import onnx

from bench.benchmark import Side
from voxkiln.runtime.native.convolving import VECTORS_VARIABLE, extension


def native_sides(prepare: str, arguments: Mapping[str, object]) -> Iterator[Side]:
    """One for each vector width. ONNX Runtime always takes the widest, so a narrower one runs at a handicap."""
    for vectors in extension().panels():
        yield Side(
            f"voxkiln, {vectors}", prepare, arguments, environment={VECTORS_VARIABLE: vectors}, fills_a_cache=True
        )


def for_sherpa(published: Path, copy: Path, metadata: Mapping[str, object]) -> Path:
    """The published graph, with the metadata that sherpa-onnx's own conversions add to it."""
    model = onnx.load(published)
    onnx.helper.set_model_props(model, {key: str(value) for key, value in metadata.items()})
    copy.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, copy)
    return copy
