"""Cut a voice in two: the decoder, which suits an accelerator, and all that comes before it."""

import onnx_ir as ir

from voxkiln.convert.rewrites.cut_to_host import CutToHost
from voxkiln.runtime.engines.vits.layout import LATENTS, SPEAKER

# The weights of the layers that read the decoder's inputs. Only a multi-speaker voice has `dec.cond`.
_FIRST_LAYERS = {LATENTS: "dec.conv_pre.weight", SPEAKER: "dec.cond.weight"}


def split(model: ir.Model) -> tuple[ir.Model, ir.Model]:
    """Returns the front graph and the decoder graph."""
    decoder = model.clone()
    decoder.metadata_props.clear()
    weights = {name: decoder.graph.initializers.get(layer) for name, layer in _FIRST_LAYERS.items()}
    inputs, shapes = {}, {}
    for name, weight in weights.items():
        if weight is not None and weight.shape is not None and (value := weight.consumers()[0].inputs[0]) is not None:
            inputs[name] = [value.name or ""]
            shapes[name] = ir.Shape([1, weight.shape[1], "frames" if name == LATENTS else 1])
    cut = CutToHost(inputs)
    cut.edit(decoder)
    for value in (*decoder.graph.inputs, *cut.host.graph.outputs):
        value.shape = shapes[value.name or ""]
    for node in decoder.graph:
        for value in node.outputs:
            value.shape = ir.Shape([1, 1, 1, "samples"]) if value.is_graph_output() else None
    return cut.host, decoder
