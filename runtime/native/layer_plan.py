"""`native.json`: where to cut a bundle's graph, the layers between the cuts, and which stored weights they use.

A family's exporter writes this file, and a bare voice's plan is read from its graph.
Weights are named by the graph's initialisers, and other names are signals.
"""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from voxkiln.runtime.options import Options

LAYER_PLAN = "native.json"
Span = tuple[NonNegativeInt, PositiveInt]


class Linear(Options):
    """A vector that is the same for the whole utterance, from an input of the graph."""

    input: str
    weight: str
    bias: str
    # The input is an index into `table`. Without a table, `columns` says which of the input's columns are the vector.
    table: str | None = None
    columns: Span | None = None
    # The rows of the result to keep.
    rows: Span | None = None


class Activation(Options):
    # If an instance norm comes first, the layer that gives its scale minus 1, followed by its shift.
    norm: Linear | None = None
    # The name of Snake's α tensor. Without it, the activation is a leaky ReLU with `slope`.
    alpha: str | None = None
    slope: float = 1.0


class Conv(Options):
    """gain * (convolution(activation(input)) + bias + condition + residual) + addend"""

    op: Literal["conv"] = "conv"
    input: str
    activation: Activation = Activation()
    weight: str
    bias: str | None = None
    # The output channels to compute, if not all.
    rows: Span | None = None
    dilation: PositiveInt = 1
    stride: PositiveInt = 1
    transposed: bool = False
    # None keeps the length, or multiplies it by the stride.
    padding: NonNegativeInt | None = None
    condition: Linear | None = None
    residual: str | None = None
    addend: str | None = None
    gain: float = 1.0


class DepthwiseUpsample(Options):
    """A transposed convolution of each channel alone, with three taps, to twice the length."""

    op: Literal["double"] = "double"
    input: str
    activation: Activation
    weight: str
    bias: str


class Join(Options):
    """Concatenates a slice of channels from each of several signals."""

    op: Literal["join"] = "join"
    slices: list[tuple[str, int | None, int | None, Literal[1, -1]]]


class Weightless(Options):
    """`gate` is tanh of half the channels times the sigmoid of the rest. `reflect` puts step 1 in front."""

    op: Literal["gate", "tanh", "repeat", "reflect"]
    input: str


Layer = Annotated[Conv | DepthwiseUpsample | Join | Weightless, Field(discriminator="op")]


class LayerBlock(Options):
    # The layers in order, keyed by their outputs' names. The last layer gives the block's output.
    layers: dict[str, Layer]
    # How many frames to either side can affect a frame, if it can run in tiles.
    receptive_field: NonNegativeInt | None = None

    def add(self, layer: Layer, name: str | None = None) -> str:
        self.layers[name := name or str(len(self.layers))] = layer
        return name


class LayerPlan(Options):
    model: str
    # The file that holds the model's weights, if the graph does not.
    weights: str | None = None
    # The values at which ONNX Runtime stops. Each is [1, channels, time].
    cuts: list[str] = Field(min_length=1)
    parts: list[LayerBlock] = Field(min_length=1)
    # Whether the last part gives a value of the graph, from which ONNX Runtime goes on.
    has_tail: bool = False
    # The cuts that ONNX Runtime needs again there.
    tail_cuts: list[str] = Field(default_factory=list)


def signals_of(layer: Layer) -> list[str]:
    if isinstance(layer, Join):
        return [name for name, *_ in layer.slices]
    return [layer.input, *filter(None, (layer.residual, layer.addend) if isinstance(layer, Conv) else ())]


def linears_of(layer: Layer) -> list[Linear]:
    norm = layer.activation.norm if isinstance(layer, Conv | DepthwiseUpsample) else None
    return list(filter(None, (norm, layer.condition if isinstance(layer, Conv) else None)))
