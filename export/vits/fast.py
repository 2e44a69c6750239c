"""Make a traced voice fast, and tell the engine where to cut it for streaming."""

import json
from collections.abc import Sequence

import onnx_ir as ir

from voxkiln.convert.fast_paths import speed_up
from voxkiln.convert.graphs import sources
from voxkiln.convert.writers import Builder
from voxkiln.runtime.bundle.probes import Probe
from voxkiln.runtime.chain import TILE_MARKS
from voxkiln.runtime.engines.vits.description import DECODER_GEOMETRY
from voxkiln.runtime.engines.vits.layout import LATENTS
from voxkiln.runtime.engines.vits.noise import NOISE_INPUTS
from voxkiln.runtime.plans.vits import receptive_field as hifi_gan_field
from voxkiln.train.source_filter.networks import RECEPTIVE_FIELD
from voxkiln.train.vits.architecture import Architecture


def mark_decoder(model: ir.Model, size: Architecture) -> None:
    """Mark two parts to tile. The first is cheap and has a wide receptive field, so the second needs less overlap."""
    stages = len(size.upsample_strides)
    mark(reader_of_latents(model, size), LATENTS, size.decoder_inputs)
    receptive_fields = {LATENTS: receptive_field(size, range(1))}
    if size.decoder == "hifi-gan" and stages > 1:
        mark(model.graph.initializers["dec.ups.1.weight"].consumers()[0], "upsampled", size.decoder_channels // 2)
        receptive_fields["upsampled"] = receptive_field(size, range(1, stages))
    model.metadata_props[TILE_MARKS] = json.dumps(receptive_fields)
    model.metadata_props[DECODER_GEOMETRY] = json.dumps([size.upsample_strides, size.resblock_dilations])


def reader_of_latents(model: ir.Model, size: Architecture) -> ir.Node:
    """The decoder's first node. In a source-filter decoder, it splits the excitation from the first layer's input."""
    layer = model.graph.initializers["dec.conv_pre.weight"].consumers()[0]
    return layer if size.decoder == "hifi-gan" else sources(layer.inputs[0], "Split")[0].consumers()[0]


def mark(node: ir.Node, name: str, channels: int) -> None:
    """Name the node's first input. No rewrite reaches across an Identity."""
    cut = Builder(node, "cut").op("Identity", node.inputs[0])
    cut.name, cut.type = name, ir.TensorType(ir.DataType.FLOAT)
    cut.shape = ir.Shape([f"{name}_batch", channels, f"{name}_steps"])
    node.replace_input_with(0, cut)


def made_fast(model: ir.Model, probes: Sequence[Probe]) -> tuple[ir.Model, dict[str, int]]:
    """The rewrites are proved on the longest and the shortest probe that has no noise."""
    quiet = [probe for probe in probes if NOISE_INPUTS[0] not in probe.inputs]
    longest, *_, shortest = sorted(quiet, key=lambda probe: -probe.outputs["output"].size)
    return speed_up("the voice", model, [longest.inputs, shortest.inputs])


def receptive_field(size: Architecture, stages: range) -> int:
    """How many frames to either side can affect one frame of these stages' output."""
    return RECEPTIVE_FIELD if size.decoder == "source-filter" else hifi_gan_field(size, stages)
