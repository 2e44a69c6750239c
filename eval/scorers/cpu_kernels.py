"""Faster kernels for a transformer on a CPU. They compute in float32 too, and only sum in another order."""

from functools import cache
from typing import Any

import torch
from onnx import TensorProto, helper
from torch import Tensor, nn
from transformers import AttentionInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward

from voxkiln.runtime.targets import Graph
from voxkiln.runtime.targets.cpu import Cpu

ATTENTION = "voxkiln"


class OneDnnLinear(nn.Module):
    """torch's default product is MKL's, which leaves most of an AMD processor's vector units idle."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = linear.weight, linear.bias
        self.in_features, self.out_features = linear.in_features, linear.out_features

    def forward(self, x: Tensor) -> Tensor:
        result: Tensor = torch.ops.mkldnn._linear_pointwise(x, self.weight, self.bias, "none", [], "")
        return result


def speed_up(model: Any) -> None:
    """For a Whisper that is only run, never trained."""
    if torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        for module in list(model.modules()):
            for name, child in module.named_children():
                if isinstance(child, nn.Linear):
                    setattr(module, name, OneDnnLinear(child))
    AttentionInterface.register(ATTENTION, _attention)
    # Encoder layers get a copy of the config, since the decoder shares the original and must keep its own attention.
    for layer in model.get_encoder().layers:
        layer.self_attn.config = type(model.config).from_dict(model.config.to_dict(), attn_implementation=ATTENTION)


def _attention(module: nn.Module, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, **more: Any) -> Any:
    """Query, key and value are [batch, heads, rows, size]. On one core, ONNX Runtime's attention is twice as fast."""
    if mask is not None or torch.get_num_threads() > 1:
        return sdpa_attention_forward(module, query, key, value, mask, **more)
    batch, heads, rows, size = query.shape
    inputs = {
        n: x.transpose(1, 2).reshape(batch, rows, -1).numpy() for n, x in zip("qkv", (query, key, value), strict=True)
    }
    mixed = _fused_attention(heads, more.get("scaling") or size**-0.5).run(inputs)["y"]
    return torch.from_numpy(mixed).view(batch, rows, heads, size), None


@cache
def _fused_attention(heads: int, scale: float) -> Graph:
    *inputs, output = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [None] * 3) for name in "qkvy")
    node = helper.make_node(
        "MultiHeadAttention", list("qkv"), ["y"], domain="com.microsoft", num_heads=heads, scale=scale
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(
        helper.make_graph([node], "attention", inputs, [output]), ir_version=9, opset_imports=opsets
    )
    return Cpu().open_for_one_core(model.SerializeToString())
