"""Trace a generator into Piper's ONNX interface, and simplify the result."""

from copy import deepcopy

import onnx
import onnxsim
import torch
from torch import Tensor, nn

from voxkiln.export.tracing import trace
from voxkiln.train.source_filter.filtering import ConvolvedFilters
from voxkiln.train.source_filter.generator import SourceFilterGenerator
from voxkiln.train.vits.generator import BaseGenerator

OPSET = 17
# These passes are skipped, so that every weight keeps its name and value and the file can be trained again.
WEIGHT_CHANGING_PASSES = (
    "eliminate_duplicate_initializer",
    "fuse_matmul_into_conv",
    "fuse_mul_into_conv",
    "fuse_preceding_mul_into_conv",
    "fuse_reduce_sum_into_conv",
)


class _PiperInterface(nn.Module):
    def __init__(self, generator: BaseGenerator) -> None:
        super().__init__()
        self.generator = generator

    def forward(self, ids: Tensor, id_counts: Tensor, scales: Tensor, speakers: Tensor | None = None) -> Tensor:
        return self.generator.speak(ids, id_counts, scales, speakers).audio[:, None]


def to_onnx(generator: BaseGenerator, metadata: dict[str, str]) -> onnx.ModelProto:
    if isinstance(generator, SourceFilterGenerator):
        generator = deepcopy(generator)
        generator.dec.filters = ConvolvedFilters(generator.excitation.sample_rate, generator.size.hop_length)
    example = {
        "input": torch.zeros(1, 13, dtype=torch.long),
        "input_lengths": torch.tensor([13]),
        "scales": torch.tensor([0.0, 1.0, 0.0]),
    }
    if generator.size.speakers > 1:
        example["sid"] = torch.tensor([0])
    axes = {name: {0: "batch"} for name in example if name != "scales"}
    axes |= {"input": {0: "batch", 1: "ids"}, "output": {0: "batch", 3: "samples"}}
    # The tracer merges equal weights under one name, unless they are graph inputs.
    model = trace(_PiperInterface(generator), example, "output", axes, OPSET, weights_as_inputs=True)
    _restore_names(model.graph)
    real_inputs = [value for value in model.graph.input if value.name in example]
    del model.graph.input[:]
    model.graph.input.extend(real_inputs)
    simplified: onnx.ModelProto = onnxsim.simplify(model, skipped_optimizers=list(WEIGHT_CHANGING_PASSES))[0]
    onnx.helper.set_model_props(simplified, metadata)
    onnx.checker.check_model(simplified)
    return simplified


def _restore_names(graph: onnx.GraphProto) -> None:
    for tensor in graph.initializer:
        tensor.name = tensor.name.removeprefix("generator.")
    for node in graph.node:
        node.input[:] = [name.removeprefix("generator.") for name in node.input]
