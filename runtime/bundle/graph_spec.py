"""A family's description of one of its graphs. It is derived from a bundle, and not stored in the manifest."""

from dataclasses import dataclass
from typing import Literal

# The input that a back end adds to a graph of fixed length: [1, 1, frames], 1 at the frames that are not padding.
MASK = "mask"


@dataclass(frozen=True)
class GraphSpec:
    # The name in `--target NAME=TARGET`. All buckets of one graph have the same name.
    name: str
    # The path of the float ONNX graph inside the bundle.
    file: str
    role: Literal["host", "device"] = "device"
    # For a graph that can run in tiles: the one input whose length varies, as [1, channels, frames].
    frames_input: str | None = None
    # How many steps of output one frame of input gives.
    hop: int = 1
    # How many frames to either side can affect a frame's output.
    receptive_field: int = 0
    # Only a graph that gives a waveform can be judged by its sound, so only such a graph is tried in fp16 arithmetic.
    gives: Literal["waveform", "latent"] = "latent"
    # For a graph that follows another in a chain and cannot run in tiles: the names of its inputs.
    inputs: tuple[str, ...] = ()
    # For such a graph: whether a very long input is cut into windows, with all its signals cut alike.
    in_windows: bool = False
    # Whether the file's metadata may mark a decoder inside it that can run in tiles.
    may_mark_tiles: bool = False
    # Whether to open it with one more output, which has the durations of its symbols.
    with_durations: bool = False
