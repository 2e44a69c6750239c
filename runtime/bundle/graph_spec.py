"""What a family says about one of its graphs. It is derived from a bundle, so no manifest holds it."""

from dataclasses import dataclass
from typing import Literal

# The input that a back end adds to a graph of fixed length: [1, 1, frames], 1 at the frames that are not padding.
MASK = "mask"


@dataclass(frozen=True)
class GraphSpec:
    # As in `--target NAME=TARGET`. A graph's buckets share it.
    name: str
    # The float ONNX graph, inside the bundle.
    file: str
    role: Literal["host", "device"] = "device"
    # The one input whose length varies: [1, channels, frames]. A back end that fixes it pads with zeros.
    frames_input: str | None = None
    # Steps of each output for a frame.
    hop: int = 1
    # How many frames to either side can affect a frame's output.
    receptive_field: int = 0
    # Only a waveform can be listened to, and so only its graph is tried in fp16 arithmetic.
    gives: Literal["waveform", "latent"] = "latent"
