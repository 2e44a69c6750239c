"""The files of a VITS bundle. `onnx` has Piper's one graph, and every other format two."""

from pydantic import BaseModel, NonNegativeInt, PositiveInt, ValidationError

from voxkiln.runtime.bundle.graph_spec import GraphSpec
from voxkiln.runtime.bundle.manifest import MANIFEST, Bundle
from voxkiln.runtime.errors import damaged
from voxkiln.runtime.options import first_fault

MODEL, CONFIG = "model.onnx", "model.onnx.json"
# It takes Piper's inputs, and gives the decoder's.
FRONT = GraphSpec("front", "front.onnx", "host")
DECODER = "decoder.onnx"
LATENTS, SPEAKER = "latents", "speaker_embedding"


class _Details(BaseModel):
    hop_length: PositiveInt
    receptive_field: NonNegativeInt


def is_split(bundle: Bundle) -> bool:
    return bundle.manifest.format != "onnx"


def decoder_spec(bundle: Bundle) -> GraphSpec:
    try:
        details = _Details.model_validate(bundle.manifest.details)
    except ValidationError as error:
        raise damaged(bundle.folder / MANIFEST, first_fault(error)) from None
    return GraphSpec("decoder", DECODER, "device", LATENTS, details.hop_length, details.receptive_field, "waveform")
