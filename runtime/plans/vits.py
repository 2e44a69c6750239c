"""The flow and the HiFi-GAN decoder of a Piper-style graph, as layers for the `native` target.

The plan is read from the graph before any rewrite, so the exporter's voices and published ones get theirs alike.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count, takewhile
from typing import TYPE_CHECKING, Protocol

from voxkiln.runtime.native.layer_plan import Activation, Conv, Join, LayerBlock, LayerPlan, Linear, Weightless

if TYPE_CHECKING:
    import onnx

COUPLINGS, GATED_LAYERS, GATED_TAPS = (6, 4, 2, 0), 4, 5
LEAKY, LAST_LEAKY = Activation(slope=0.1), Activation(slope=0.01)


class DecoderGeometry(Protocol):
    @property
    def upsample_strides(self) -> Sequence[int]: ...
    @property
    def upsample_kernels(self) -> Sequence[int]: ...
    @property
    def resblock_kernels(self) -> Sequence[int]: ...
    @property
    def resblock_dilations(self) -> Sequence[Sequence[int]]: ...
    @property
    def paired_resblocks(self) -> bool: ...


def receptive_field(size: DecoderGeometry, stages: range) -> int:
    """How many frames to either side can affect one frame of these stages' output, traced back from the last stage."""
    blocks = zip(size.resblock_kernels, size.resblock_dilations, strict=True)
    block = max(kernel // 2 * (sum(dilations) + size.paired_resblocks * len(dilations)) for kernel, dilations in blocks)
    # The decoder begins and ends with a convolution of seven taps.
    steps = 3 if stages.stop == len(size.upsample_strides) else 0
    for stage in reversed(stages):
        stride, kernel = size.upsample_strides[stage], size.upsample_kernels[stage]
        steps = math.ceil((steps + block + (kernel - stride) // 2) / stride)
    return math.ceil(steps / math.prod(size.upsample_strides[: stages.start])) if stages.start else steps + 3


def layer_plan_of(model: "onnx.ModelProto", file: str) -> LayerPlan:
    """Raises LookupError if the graph lacks a layer. A graph that has them all may still use them in another way."""
    graph = _Graph(model.graph)
    stages, cut = range(len(graph.upsample_strides)), graph.flow_input()
    parts, x = [_flow(graph, cut)], "latents"
    for covered in filter(None, (stages[:1], stages[1:])):
        parts.append(part := LayerBlock(layers={}, receptive_field=receptive_field(graph, covered)))
        if not covered.start:
            x = part.add(graph.conv(x, "dec.conv_pre", condition=graph.speaker("dec.cond")))
        for stage in covered:
            x = _stage(graph, part, x, stage)
        if covered.stop == len(stages):
            last = Conv(input=x, weight="dec.conv_post.weight", activation=LAST_LEAKY)
            part.add(Weightless(op="tanh", input=part.add(last)))
    return LayerPlan(model=file, cuts=[cut], parts=parts)


@dataclass(frozen=True)
class _Convolution:
    input: str
    weight: str
    shape: tuple[int, ...]
    stride: int
    dilation: int


class _Graph:
    """A graph's convolutions, by the names of their layers, and the decoder's geometry as they show it."""

    def __init__(self, graph: "onnx.GraphProto") -> None:
        shapes = {tensor.name: tuple(tensor.dims) for tensor in graph.initializer}
        self._producers = {name: node for node in graph.node for name in node.output}
        # The exporter stores equal tensors once, and gives the others their names with Identity.
        self._stored = {node.output[0]: node.input[0] for node in graph.node if node.op_type == "Identity"}
        self.layers: dict[str, _Convolution] = {}
        self._speakers: str | None = None
        for node in graph.node:
            # Folding weight norm leaves a weight nameless, but the name of the bias still identifies the layer.
            if node.op_type in ("Conv", "ConvTranspose") and node.input[-1].endswith(".bias"):
                sizes = {attribute.name: attribute.ints[0] for attribute in node.attribute if attribute.ints}
                weight = self._stored.get(node.input[1], node.input[1])
                self.layers[node.input[-1].removesuffix(".bias")] = _Convolution(
                    node.input[0], weight, shapes.get(weight, ()), sizes.get("strides", 1), sizes.get("dilations", 1)
                )
            elif node.op_type == "Gather" and node.input[1] == "sid":
                self._speakers = node.input[0]

        ups = self._numbered("dec.ups.{}")
        self.upsample_strides, self.upsample_kernels = [up.stride for up in ups], [up.shape[2] for up in ups]
        self.paired_resblocks = "dec.resblocks.0.convs1.0" in self.layers
        dilated = f"dec.resblocks.{{}}.{'convs1' if self.paired_resblocks else 'convs'}"
        firsts = self._numbered(f"{dilated}.0")
        if not (ups and firsts):
            raise LookupError("the graph has no HiFi-GAN decoder")
        blocks = [self._numbered(f"{dilated.format(block)}.{{}}") for block in range(len(firsts) // len(ups))]
        self.resblock_kernels = [block[0].shape[2] for block in blocks]
        self.resblock_dilations = [[layer.dilation for layer in block] for block in blocks]

    def flow_input(self) -> str:
        """The value that the first coupling splits in two."""
        return self._producers[self.layers[f"flow.flows.{COUPLINGS[0]}.pre"].input].input[0]

    def conv(self, x: str, name: str, **more: object) -> Conv:
        layer = self.layers[name]
        sizes = {"stride": layer.stride, "dilation": layer.dilation}
        return Conv.model_validate({"input": x, "weight": layer.weight, "bias": self._bias(name), **sizes, **more})

    def speaker(self, name: str, rows: tuple[int, int] | None = None) -> Linear | None:
        if not self._speakers:
            return None
        weight = self.layers[name].weight
        return Linear(input="sid", table=self._speakers, weight=weight, bias=self._bias(name), rows=rows)

    def _bias(self, name: str) -> str:
        return self._stored.get(f"{name}.bias", f"{name}.bias")

    def _numbered(self, pattern: str) -> list[_Convolution]:
        return [self.layers[name] for name in takewhile(self.layers.__contains__, map(pattern.format, count()))]


def _flow(graph: _Graph, x: str) -> LayerBlock:
    """`x` has its channels reversed for the first coupling already."""
    part = LayerBlock(layers={}, receptive_field=len(COUPLINGS) * GATED_LAYERS * (GATED_TAPS // 2))
    width, half, _ = graph.layers[f"flow.flows.{COUPLINGS[0]}.pre"].shape
    kept, changed = part.add(Join(slices=[(x, 0, half, 1)])), part.add(Join(slices=[(x, half, None, 1)]))
    for coupling in COUPLINGS:
        if coupling != COUPLINGS[0]:
            kept, changed = (part.add(Join(slices=[(name, None, None, -1)])) for name in (changed, kept))
        name, skips = f"flow.flows.{coupling}", None
        hidden = part.add(graph.conv(kept, f"{name}.pre"))
        for index in range(GATED_LAYERS):
            condition = graph.speaker(f"{name}.enc.cond_layer", (2 * width * index, 2 * width * (index + 1)))
            both = part.add(graph.conv(hidden, f"{name}.enc.in_layers.{index}", condition=condition))
            gated = part.add(Weightless(op="gate", input=both))
            mixing, rows = f"{name}.enc.res_skip_layers.{index}", None
            if index < GATED_LAYERS - 1:
                hidden = part.add(graph.conv(gated, mixing, rows=(0, width), residual=hidden))
                rows = (width, 2 * width)
            skips = part.add(graph.conv(gated, mixing, rows=rows, addend=skips))
        changed = part.add(graph.conv(str(skips), f"{name}.post", gain=-1, addend=changed))
    part.add(Join(slices=[(kept, None, None, 1), (changed, None, None, 1)]), "latents")
    return part


def _stage(graph: _Graph, part: LayerBlock, x: str, stage: int) -> str:
    x = part.add(graph.conv(x, f"dec.ups.{stage}", activation=LEAKY, transposed=True))
    blocks, mean = len(graph.resblock_kernels), None
    for number, dilations in enumerate(graph.resblock_dilations):
        name, y = f"dec.resblocks.{stage * blocks + number}", x
        for index in range(len(dilations)):
            ends = index == len(dilations) - 1
            more = {"activation": LEAKY, "residual": y} | ({"gain": 1 / blocks, "addend": mean} if ends else {})
            if graph.paired_resblocks:
                inner = part.add(graph.conv(y, f"{name}.convs1.{index}", activation=LEAKY))
                layer = graph.conv(inner, f"{name}.convs2.{index}", **more)
            else:
                layer = graph.conv(y, f"{name}.convs.{index}", **more)
            y = part.add(layer, f"stage {stage}" if ends and number == blocks - 1 else None)
        mean = y
    return str(mean)
