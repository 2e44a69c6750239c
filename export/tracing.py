"""Trace a torch module into an ONNX graph."""

import io
import warnings
from collections.abc import Mapping

import onnx
import torch
from torch import Tensor, nn


def trace(
    module: nn.Module,
    example: Mapping[str, Tensor],
    output: str,
    axes: Mapping[str, Mapping[int, str]],
    opset: int,
    *,
    weights_as_inputs: bool = False,
) -> onnx.ModelProto:
    """Uses the TorchScript exporter, since the dynamo exporter cannot size a tensor by predicted durations."""
    traced = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module.eval(),
            tuple(example.values()),
            traced,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=opset,
            input_names=list(example),
            output_names=[output],
            dynamic_axes=axes,
            keep_initializers_as_inputs=weights_as_inputs,
        )
    return onnx.load_model_from_string(traced.getvalue())
