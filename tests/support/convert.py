"""Small graphs for the tests of rewrites."""

import numpy as np
import onnx
import onnx_ir as ir

from voxkiln.convert.comparison import evaluate
from voxkiln.convert.graphs import names


def graph(text, opset=19, **weights):
    """A model from ONNX's text syntax, with `weights` as its initializers."""
    proto = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : {opset}]>\n{text}')
    proto.graph.initializer.extend(onnx.numpy_helper.from_array(np.asarray(w), name) for name, w in weights.items())
    for node in proto.graph.node:
        node.name = f"{node.output[0]}_node"
    return ir.from_proto(proto)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def run(model, **inputs):
    """The first output."""
    output = names(model.graph.outputs)[0]
    return next(evaluate(model, [output], [inputs]))[output]


def operators(model):
    return [node.op_type for node in model.graph]
