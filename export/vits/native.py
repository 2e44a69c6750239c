"""A voice's flow and decoder, as layers for the `native` target."""

import onnx_ir as ir

from voxkiln.convert.graphs import sources
from voxkiln.export.vits.fast import mark, receptive_field
from voxkiln.runtime.engines.vits.layout import EMBEDDINGS, LATENTS
from voxkiln.runtime.native.layer_plan import Activation, Conv, Join, LayerBlock, LayerPlan, Linear, Weightless
from voxkiln.train.source_filter.networks import DILATIONS
from voxkiln.train.source_filter.networks import LEAK as FILTER_LEAK
from voxkiln.train.vits.architecture import Architecture
from voxkiln.train.vits.decoder import LEAK

COUPLINGS, GATED_LAYERS, GATED_TAPS = (6, 4, 2, 0), 4, 5
FILTER_STATES = "filter_states"
LEAKY = Activation(slope=LEAK)


def layer_plan_of(model: ir.Model, file: str, size: Architecture) -> LayerPlan:
    """`model` is the graph before any rewrite. It gains a mark where the kernels hand back to ONNX Runtime."""
    if size.decoder == "source-filter":
        return _filter_plan(model, file, size)
    first = model.graph.initializers[f"flow.flows.{COUPLINGS[0]}.pre.weight"].consumers()[0]
    cut, stages = sources(first.inputs[0], "Split")[0].name or "", range(len(size.upsample_strides))
    parts, x = [_flow(cut, size)], "latents"
    for covered in filter(None, (stages[:1], stages[1:])):
        parts.append(part := LayerBlock(layers={}, receptive_field=receptive_field(size, covered)))
        if not covered.start:
            x = part.add(_conv(x, "dec.conv_pre", condition=_speaker("dec.cond", size)))
        for stage in covered:
            x = _stage(part, x, stage, size)
        if covered.stop == len(stages):
            last = Conv(input=x, weight="dec.conv_post.weight", activation=Activation(slope=0.01))
            part.add(Weightless(op="tanh", input=part.add(last)))
    return LayerPlan(model=file, cuts=[cut], parts=parts)


def _filter_plan(model: ir.Model, file: str, size: Architecture) -> LayerPlan:
    """The kernels predict the filters. ONNX Runtime applies them to the excitation, which is part of the cut."""
    part = LayerBlock(layers={})
    x = part.add(_conv(part.add(Join(slices=[(LATENTS, 0, size.hidden_channels + 2, 1)])), "dec.conv_pre"))
    mark(model.graph.initializers["dec.gains.weight"].consumers()[0], FILTER_STATES, size.decoder_channels)
    for index, dilation in enumerate(DILATIONS):
        spread = part.add(_conv(x, f"dec.blocks.{index}.spread", dilation=dilation))
        mixed = _conv(spread, f"dec.blocks.{index}.mix", activation=Activation(slope=FILTER_LEAK), residual=x)
        x = part.add(mixed, FILTER_STATES if index == len(DILATIONS) - 1 else None)
    return LayerPlan(model=file, cuts=[LATENTS], parts=[part], has_tail=True, tail_cuts=[LATENTS])


def _conv(x: str, name: str, **more: object) -> Conv:
    return Conv.model_validate({"input": x, "weight": f"{name}.weight", "bias": f"{name}.bias", **more})


def _speaker(name: str, size: Architecture, rows: tuple[int, int] | None = None) -> Linear | None:
    linear = Linear(input="sid", table=EMBEDDINGS["speakers"], weight=f"{name}.weight", bias=f"{name}.bias", rows=rows)
    return linear if size.speakers > 1 else None


def _flow(x: str, size: Architecture) -> LayerBlock:
    """`x` has its channels reversed for the first coupling already."""
    part = LayerBlock(layers={}, receptive_field=len(COUPLINGS) * GATED_LAYERS * (GATED_TAPS // 2))
    half, width = size.latent_channels // 2, size.hidden_channels
    kept, changed = part.add(Join(slices=[(x, 0, half, 1)])), part.add(Join(slices=[(x, half, None, 1)]))
    for coupling in COUPLINGS:
        if coupling != COUPLINGS[0]:
            kept, changed = (part.add(Join(slices=[(name, None, None, -1)])) for name in (changed, kept))
        name, skips = f"flow.flows.{coupling}", None
        hidden = part.add(_conv(kept, f"{name}.pre"))
        for index in range(GATED_LAYERS):
            condition = _speaker(f"{name}.enc.cond_layer", size, (2 * width * index, 2 * width * (index + 1)))
            both = part.add(_conv(hidden, f"{name}.enc.in_layers.{index}", condition=condition))
            gated = part.add(Weightless(op="gate", input=both))
            mixing, rows = f"{name}.enc.res_skip_layers.{index}", None
            if index < GATED_LAYERS - 1:
                hidden, rows = part.add(_conv(gated, mixing, rows=(0, width), residual=hidden)), (width, 2 * width)
            skips = part.add(_conv(gated, mixing, rows=rows, addend=skips))
        changed = part.add(_conv(str(skips), f"{name}.post", gain=-1, addend=changed))
    part.add(Join(slices=[(kept, None, None, 1), (changed, None, None, 1)]), "latents")
    return part


def _stage(part: LayerBlock, x: str, stage: int, size: Architecture) -> str:
    x = part.add(_conv(x, f"dec.ups.{stage}", activation=LEAKY, transposed=True, stride=size.upsample_strides[stage]))
    count, mean = len(size.resblock_kernels), None
    for number, dilations in enumerate(size.resblock_dilations):
        name, y = f"dec.resblocks.{stage * count + number}", x
        for index, dilation in enumerate(dilations):
            ends = index == len(dilations) - 1
            more = {"activation": LEAKY, "residual": y} | ({"gain": 1 / count, "addend": mean} if ends else {})
            if size.paired_resblocks:
                inner = part.add(_conv(y, f"{name}.convs1.{index}", activation=LEAKY, dilation=dilation))
                layer = _conv(inner, f"{name}.convs2.{index}", **more)
            else:
                layer = _conv(y, f"{name}.convs.{index}", dilation=dilation, **more)
            y = part.add(layer, f"stage {stage}" if ends and number == count - 1 else None)
        mean = y
    return str(mean)
