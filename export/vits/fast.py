"""Make a traced voice fast, and tell the engine where to cut it for streaming."""

import json
import math
from collections.abc import Sequence

import onnx_ir as ir

from voxkiln.convert.fast_paths import speed_up
from voxkiln.convert.writers import Builder
from voxkiln.runtime.bundle.probes import Probe
from voxkiln.runtime.chain import TILE_MARKS
from voxkiln.runtime.engines.vits.description import DECODER_GEOMETRY
from voxkiln.runtime.engines.vits.noise import NOISE_INPUTS
from voxkiln.train.vits.architecture import Architecture


def mark_decoder(model: ir.Model, size: Architecture) -> None:
    """Mark two parts to tile. The first is cheap and has a wide receptive field, so the second needs less overlap."""
    stages = len(size.upsample_strides)
    parts = {"latents": ("dec.conv_pre", range(1)), "upsampled": ("dec.ups.1", range(1, stages))}
    receptive_fields = {}
    for name, (layer, covered) in parts.items():
        if covered:
            node = model.graph.initializers[f"{layer}.weight"].consumers()[0]
            # No rewrite reaches across an Identity.
            cut = Builder(node, "cut").op("Identity", node.inputs[0])
            cut.name, cut.type = name, ir.TensorType(ir.DataType.FLOAT)
            channels = size.decoder_channels // 2 if covered.start else size.latent_channels
            cut.shape = ir.Shape([f"{name}_batch", channels, f"{name}_steps"])
            node.replace_input_with(0, cut)
            receptive_fields[name] = receptive_field(size, covered)
    model.metadata_props[TILE_MARKS] = json.dumps(receptive_fields)
    model.metadata_props[DECODER_GEOMETRY] = json.dumps([size.upsample_strides, size.resblock_dilations])


def made_fast(model: ir.Model, probes: Sequence[Probe]) -> tuple[ir.Model, dict[str, int]]:
    """The rewrites are proved on the longest and the shortest probe that has no noise."""
    quiet = [probe for probe in probes if NOISE_INPUTS[0] not in probe.inputs]
    longest, *_, shortest = sorted(quiet, key=lambda probe: -probe.outputs["output"].size)
    return speed_up("the voice", model, [longest.inputs, shortest.inputs])


def receptive_field(size: Architecture, stages: range) -> int:
    """How many frames to either side can affect one frame of these stages' output, traced back from the last stage."""
    blocks = zip(size.resblock_kernels, size.resblock_dilations, strict=True)
    block = max(kernel // 2 * (sum(dilations) + size.paired_resblocks * len(dilations)) for kernel, dilations in blocks)
    # The decoder begins and ends with a convolution of seven taps.
    steps = 3 if stages.stop == len(size.upsample_strides) else 0
    for stage in reversed(stages):
        stride, kernel = size.upsample_strides[stage], size.upsample_kernels[stage]
        steps = math.ceil((steps + block + (kernel - stride) // 2) / stride)
    return math.ceil(steps / math.prod(size.upsample_strides[: stages.start])) if stages.start else steps + 3
