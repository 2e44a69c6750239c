"""Cut a voice in two: the decoder, which suits an accelerator, and all that comes before it."""

import onnx_ir as ir

from voxkiln.convert.rewrites.cut_to_host import CutToHost
from voxkiln.export.vits.fast import reader_of_latents
from voxkiln.runtime.engines.vits.layout import LATENTS, SPEAKER
from voxkiln.train.vits.architecture import Architecture


def split(model: ir.Model, size: Architecture) -> tuple[ir.Model, ir.Model]:
    """Returns the front graph and the decoder graph."""
    decoder = model.clone()
    decoder.metadata_props.clear()
    readers = {LATENTS: reader_of_latents(decoder, size)}
    shapes = {LATENTS: ir.Shape([1, size.decoder_inputs, "frames"]), SPEAKER: ir.Shape([1, size.speaker_channels, 1])}
    # Only a HiFi-GAN with several speakers has this layer.
    if (weight := decoder.graph.initializers.get("dec.cond.weight")) is not None:
        readers[SPEAKER] = weight.consumers()[0]
    inputs = {name: [value.name or ""] for name, node in readers.items() if (value := node.inputs[0]) is not None}
    cut = CutToHost(inputs)
    cut.edit(decoder)
    for value in (*decoder.graph.inputs, *cut.host.graph.outputs):
        value.shape = shapes[value.name or ""]
    for node in decoder.graph:
        for value in node.outputs:
            value.shape = ir.Shape([1, 1, 1, "samples"]) if value.is_graph_output() else None
    return cut.host, decoder
