"""Kokoro's decoder, as layers for the `native` target. decoder.py has the same layers as ONNX."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from typing import Any

import onnx_ir as ir
from numpy.typing import NDArray

from voxkiln.convert.graphs import values_by_name
from voxkiln.runtime.engines.kokoro.package import GRAPH, Weights
from voxkiln.runtime.native.layer_plan import (
    Activation,
    Conv,
    DepthwiseUpsample,
    Join,
    LayerBlock,
    LayerPlan,
    Linear,
    Weightless,
)
from voxkiln.train.kokoro.config import GENERATOR, Config


def stored_names(model: ir.Model, weights: Weights) -> dict[str, str]:
    """Each decoder weight's name in the graph. Weights are matched by content, since tracing renames many."""

    def mark(array: NDArray[Any]) -> tuple[object, ...]:
        return array.shape, hashlib.sha256(array.tobytes()).digest()

    tensors = model.graph.initializers.items()
    by_content = {mark(value.const_value.numpy()): name for name, value in tensors if value.const_value is not None}
    wanted = {name: mark(array) for name, array in weights.items() if name.startswith("decoder.")}
    return {name: by_content[content] for name, content in wanted.items() if content in by_content}


def cuts_in(model: ir.Model, names: Mapping[str, str]) -> tuple[str, str, str]:
    """The names of the decoder's input, the excitation and the last layer's output, before any rewrite."""
    values = values_by_name(model)
    layers = ("decoder.encode.conv1x1", f"{GENERATOR}.noise_convs.1", f"{GENERATOR}.conv_post")
    first, excited, last = (values[names[f"{layer}.weight"]].consumers()[0] for layer in layers)
    features, excitation, result = (
        value and value.name for value in (first.inputs[0], excited.inputs[0], last.outputs[0])
    )
    return str(features), str(excitation), str(result)


def layer_plan_of(file: str, config: Config, cuts: Sequence[str], names: dict[str, str]) -> LayerPlan:
    """`names` come from the rewritten graph, which lacks the biases that a following norm would cancel."""
    (features, excitation, result), b, width = cuts, _Layers(names, config.style_dim), config.hidden_dim
    shortcut = b.conv(b.part.add(Join(slices=[(features, 0, width, 1)])), "decoder.asr_res.0")
    x = b.residual_block(features, "decoder.encode")
    for index in range(4):
        x = b.part.add(Join(slices=[(x, None, None, 1), (shortcut, None, None, 1), (features, width, None, 1)]))
        x = b.residual_block(x, f"decoder.decode.{index}", upsample=index == 3)
    sizes = config.istftnet
    for stage, rate in enumerate(sizes.upsample_rates):
        x = b.conv(x, f"{GENERATOR}.ups.{stage}", activation=Activation(slope=0.1), transposed=True, stride=rate)
        x = b.part.add(Weightless(op="reflect", input=x)) if stage else x
        step = {} if stage else {"stride": sizes.upsample_rates[1], "padding": (sizes.upsample_rates[1] + 1) // 2}
        source = b.conv(excitation, f"{GENERATOR}.noise_convs.{stage}", None, **step)
        x, mean = b.snake_block(source, f"{GENERATOR}.noise_res.{stage}", (1, 3, 5), addend=x), None
        count = len(sizes.resblock_dilation_sizes)
        for number, dilations in enumerate(sizes.resblock_dilation_sizes, start=stage * count):
            mean = b.snake_block(x, f"{GENERATOR}.resblocks.{number}", dilations, gain=1 / count, addend=mean)
        x = str(mean)
    b.conv(x, f"{GENERATOR}.conv_post", result, activation=Activation(slope=0.01))
    return LayerPlan(model=file, cuts=[features, excitation], parts=[b.part], has_tail=True)


def weightless_plan(model: ir.Model, config: Config, weights_file: str) -> LayerPlan:
    """For a GGUF bundle's graph, whose weights are inputs under their own names."""
    names = {str(value.name): str(value.name) for value in model.graph.inputs}
    return layer_plan_of(GRAPH, config, cuts_in(model, names), names).model_copy(update={"weights": weights_file})


class _Layers:
    def __init__(self, names: dict[str, str], style_width: int) -> None:
        self.part, self._names, self._style = LayerBlock(layers={}), names, (0, style_width)

    def conv(self, x: str, name: str, output: str | None = None, **more: object) -> str:
        tensors = {"weight": self._names[f"{name}.weight"], "bias": self._names.get(f"{name}.bias")}
        return self.part.add(Conv.model_validate({"input": x, **tensors, **more}), output)

    def norm(self, name: str) -> Linear:
        weight, bias = (self._names[f"{name}.fc.{kind}"] for kind in ("weight", "bias"))
        return Linear(input="style", columns=self._style, weight=weight, bias=bias)

    def residual_block(self, x: str, name: str, *, upsample: bool = False) -> str:
        first, second = (Activation(norm=self.norm(f"{name}.norm{half}"), slope=0.2) for half in (1, 2))
        shortcut = self.conv(x, f"{name}.conv1x1")
        if upsample:
            weight, bias = (self._names[f"{name}.pool.{kind}"] for kind in ("weight", "bias"))
            x = self.part.add(DepthwiseUpsample(input=x, activation=first, weight=weight, bias=bias))
            first = Activation()
            shortcut = self.part.add(Weightless(op="repeat", input=shortcut))
        y = self.conv(x, f"{name}.conv1", activation=first)
        return self.conv(y, f"{name}.conv2", activation=second, residual=shortcut, gain=1 / math.sqrt(2))

    def snake_block(self, x: str, name: str, dilations: Sequence[int], **at_the_end: object) -> str:
        for index, dilation in enumerate(dilations):
            first, second = (
                Activation(
                    norm=self.norm(f"{name}.adain{half}.{index}"), alpha=self._names[f"{name}.alpha{half}.{index}"]
                )
                for half in (1, 2)
            )
            y = self.conv(x, f"{name}.convs1.{index}", activation=first, dilation=dilation)
            more = at_the_end if index == len(dilations) - 1 else {}
            x = self.conv(y, f"{name}.convs2.{index}", None, activation=second, residual=x, **more)
        return x
