"""A source-filter decoder's convolutions, as layers for the `native` target."""

import onnx_ir as ir

from voxkiln.export.vits.fast import mark
from voxkiln.runtime.engines.vits.layout import LATENTS
from voxkiln.runtime.native.layer_plan import Activation, Conv, Join, LayerBlock, LayerPlan
from voxkiln.train.source_filter.networks import DILATIONS, LEAK
from voxkiln.train.vits.architecture import Architecture

FILTER_STATES = "filter_states"


def filter_plan_of(model: ir.Model, file: str, size: Architecture) -> LayerPlan:
    """The kernels predict the filters. ONNX Runtime applies them to the excitation, which is part of the cut.

    `model` is the graph before any rewrite. It gains a mark where the kernels hand back to ONNX Runtime.
    """
    part = LayerBlock(layers={})
    x = part.add(_conv(part.add(Join(slices=[(LATENTS, 0, size.hidden_channels + 2, 1)])), "dec.conv_pre"))
    mark(model.graph.initializers["dec.gains.weight"].consumers()[0], FILTER_STATES, size.decoder_channels)
    for index, dilation in enumerate(DILATIONS):
        spread = part.add(_conv(x, f"dec.blocks.{index}.spread", dilation=dilation))
        mixed = _conv(spread, f"dec.blocks.{index}.mix", activation=Activation(slope=LEAK), residual=x)
        x = part.add(mixed, FILTER_STATES if index == len(DILATIONS) - 1 else None)
    return LayerPlan(model=file, cuts=[LATENTS], parts=[part], has_tail=True, tail_cuts=[LATENTS])


def _conv(x: str, name: str, **more: object) -> Conv:
    return Conv.model_validate({"input": x, "weight": f"{name}.weight", "bias": f"{name}.bias", **more})
