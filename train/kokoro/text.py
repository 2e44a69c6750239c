"""Kokoro's two text encoders: ALBERT for the prosody, and a small convolutional encoder for the decoder."""

import torch
from torch import Tensor
from torch.nn import functional

from voxkiln.train.kokoro.config import Config
from voxkiln.train.kokoro.layers import Layers

_LAYER = "bert.encoder.albert_layer_groups.0.albert_layers.0"


def context_of(layers: Layers, config: Config, ids: Tensor) -> Tensor:
    """What the prosody is predicted from, with a row for each symbol."""

    def table(name: str) -> Tensor:
        return layers[f"bert.embeddings.{name}_embeddings.weight"]

    def normalised(name: str, x: Tensor) -> Tensor:
        return functional.layer_norm(x, x.shape[1:], layers[f"{name}.weight"], layers[f"{name}.bias"], 1e-12)

    def by_head(name: str, x: Tensor) -> Tensor:
        projected = layers.linear(f"{_LAYER}.attention.{name}", x)
        return projected.view(len(x), config.plbert.num_attention_heads, -1).transpose(0, 1)

    x = table("word")[ids] + table("token_type")[0] + table("position")[: len(ids)]
    x = layers.linear("bert.encoder.embedding_hidden_mapping_in", normalised("bert.embeddings.LayerNorm", x))
    # ALBERT applies one layer over and over.
    for _ in range(config.plbert.num_hidden_layers):
        mixed = functional.scaled_dot_product_attention(by_head("query", x), by_head("key", x), by_head("value", x))
        mixed = layers.linear(f"{_LAYER}.attention.dense", mixed.transpose(0, 1).flatten(1))
        x = normalised(f"{_LAYER}.attention.LayerNorm", x + mixed)
        inner = functional.gelu(layers.linear(f"{_LAYER}.ffn", x), approximate="tanh")
        x = normalised(f"{_LAYER}.full_layer_layer_norm", x + layers.linear(f"{_LAYER}.ffn_output", inner))
    return layers.linear("bert_encoder", x)


def encoding_of(layers: Layers, config: Config, ids: Tensor) -> Tensor:
    """What the decoder makes sounds from, with a row for each symbol."""
    x = torch.index_select(layers["text_encoder.embedding.weight"], 0, ids)
    for index in range(config.n_layer):
        name = f"text_encoder.cnn.{index}"
        x = layers.conv(f"{name}.0", x)
        x = functional.layer_norm(x, x.shape[1:], layers[f"{name}.1.gamma"], layers[f"{name}.1.beta"])
        x = functional.leaky_relu(x, 0.2)
    return layers.lstm("text_encoder.lstm", x)
