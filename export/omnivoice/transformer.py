"""Qwen3's layers with attention in both directions, for a batch of one. Both formats are built on this."""

from collections.abc import Callable

import numpy as np
import onnx_ir as ir

from voxkiln.export.omnivoice.architecture import ModelConfig
from voxkiln.export.omnivoice.writer import GraphWriter
from voxkiln.runtime.engines.omnivoice.layout import POSITIONS

# Takes a cache slot such as "key_3" and this pass's rows for it, and returns all the rows that attention should see.
JoinCache = Callable[[str, ir.Value], ir.Value]


class Transformer:
    def __init__(self, writer: GraphWriter, config: ModelConfig) -> None:
        self._writer = writer
        self._config = config
        self._llm = config.llm_config

    def embed_audio(self, codes: ir.Value) -> ir.Value:
        """int32 [1, codebooks, rows] to [1, rows, width]."""
        write, config = self._writer, self._config
        starts = np.arange(config.num_audio_codebook)[:, None] * config.audio_vocab_size
        indices = write.op("Add", codes, write.constant(starts, np.int32))
        entries = write.op("Gather", write.weight("audio_embeddings.weight"), indices)
        return write.op("ReduceSum", entries, write.integers(1), keepdims=0)

    def layers(self, hidden: ir.Value, positions: ir.Value, join: JoinCache, bias: ir.Value | None = None) -> ir.Value:
        """Everything up to the final norm. `bias` is added to the attention scores."""
        write, llm = self._writer, self._llm
        # In float32, as the makers compute them.
        exponents = np.arange(0, llm.head_dim, 2, dtype=np.float32) / np.float32(llm.head_dim)
        periods = (llm.rope_parameters.rope_theta ** exponents.astype(np.float64)).astype(np.float32)
        angles = (np.arange(POSITIONS, dtype=np.float32)[:, None] * (1 / periods)).astype(np.float64)
        rotation = (positions, write.constant(np.cos(angles)), write.constant(np.sin(angles)))
        for index in range(llm.num_hidden_layers):
            name = write.scope = f"llm.layers.{index}"
            normed = self.norm(f"{name}.input_layernorm", hidden)
            hidden = write.op("Add", hidden, self._attention(index, normed, rotation, join, bias))
            normed = self.norm(f"{name}.post_attention_layernorm", hidden)
            gate = write.linear(f"{name}.mlp.gate_proj", normed)
            gate = write.op("Mul", gate, write.op("Sigmoid", gate))
            inner = write.op("Mul", gate, write.linear(f"{name}.mlp.up_proj", normed))
            hidden = write.op("Add", hidden, write.linear(f"{name}.mlp.down_proj", inner))
        write.scope = "output"
        return hidden

    def norm(self, name: str, value: ir.Value, scale: float = 1.0) -> ir.Value:
        """RMS norm as ONNX Runtime's fused operator, which sums its squares in fp32 whatever the tensor's type.

        Trained Qwen models have activations in the thousands, and in fp16 a square overflows from 256 on.
        """
        write = self._writer
        gain = write.constant(write.weights[f"{name}.weight"] * scale)
        epsilon = self._llm.rms_norm_eps
        return write.op("SimplifiedLayerNormalization", value, gain, axis=-1, epsilon=epsilon, stash_type=1)

    def _attention(
        self, index: int, hidden: ir.Value, rotation: tuple[ir.Value, ...], join: JoinCache, bias: ir.Value | None
    ) -> ir.Value:
        write, llm, name = self._writer, self._llm, f"llm.layers.{index}.self_attn"
        heads, groups, size = llm.num_attention_heads, llm.num_key_value_heads, llm.head_dim

        def project(kind: str, count: int) -> ir.Value:
            return write.reshape(write.linear(f"{name}.{kind}_proj", hidden), 1, -1, count, size)

        def rotate(value: ir.Value) -> ir.Value:
            return write.op("RotaryEmbedding", write.transpose(value, 0, 2, 1, 3), *rotation, domain="com.microsoft")

        # Scaling the queries, not the scores, keeps the product small.
        queries = rotate(self.norm(f"{name}.q_norm", project("q", heads), size**-0.5))
        keys = join(f"key_{index}", rotate(self.norm(f"{name}.k_norm", project("k", groups))))
        values = join(f"value_{index}", write.transpose(project("v", groups), 0, 2, 1, 3))
        # Heads that share keys are laid end to end as more queries, so that nothing is repeated.
        # MultiHeadAttention would be one node, but gives wrong values on adapters with subgroups.
        scores = write.op("MatMul", write.reshape(queries, 1, groups, -1, size), write.transpose(keys, 0, 1, 3, 2))
        if bias is not None:
            scores = write.op("Add", scores, bias)
        mixed = write.op("MatMul", write.op("Softmax", scores, axis=-1), values)
        mixed = write.transpose(write.reshape(mixed, 1, heads, -1, size), 0, 2, 1, 3)
        return write.linear(f"{name}.o_proj", write.reshape(mixed, 1, -1, heads * size))
