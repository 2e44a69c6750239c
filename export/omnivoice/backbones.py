"""The inputs, outputs and cache that each format puts around the transformer."""

import numpy as np
import onnx_ir as ir

from voxkiln.export.omnivoice.checkpoint import Checkpoint
from voxkiln.export.omnivoice.transformer import Transformer
from voxkiln.export.omnivoice.writer import BOOL, FLOAT, INT32, INT64, GraphWriter
from voxkiln.runtime.engines.omnivoice.layout import FLOAT_TYPES, HEAD_LOGITS, cache_slots

# Low enough to get no attention weight, and high enough that adding a score to it still fits in fp16.
MASKED_SCORE = -3e4


def lean_backbone(checkpoint: Checkpoint) -> ir.Model:
    """The first `prefix_rows` rows of text and audio give keys and values to cache, and the rest give `hidden`."""
    config, llm = checkpoint.config, checkpoint.config.llm_config
    write = GraphWriter("backbone", checkpoint.weights)
    transformer = Transformer(write, config)
    text = write.input("text_embeddings", FLOAT, (1, "text", llm.hidden_size))
    codes = write.input("audio_codes", INT32, (1, config.num_audio_codebook, "audio"))
    positions = write.input("position_ids", INT64, (1, "rows"))
    prefix_rows = write.input("prefix_rows", INT64, (1,))
    slots = cache_slots(llm.num_hidden_layers)
    past = {
        slot: write.input(f"past_{slot}", FLOAT, (1, llm.num_key_value_heads, "past", llm.head_dim)) for slot in slots
    }
    present = {}

    def join(slot: str, rows: ir.Value) -> ir.Value:
        present[slot] = write.slice(rows, 2, 0, prefix_rows)
        return write.op("Concat", past[slot], rows, axis=2)

    hidden = transformer.layers(write.op("Concat", text, transformer.embed_audio(codes), axis=1), positions, join)
    write.output(
        "hidden", transformer.norm("llm.norm", write.slice(hidden, 1, prefix_rows)), (1, "target", llm.hidden_size)
    )
    for slot in slots:
        write.output(f"present_{slot}", present[slot], (1, llm.num_key_value_heads, "prefix", llm.head_dim))
    return write.model()


def lean_head(checkpoint: Checkpoint, hidden_type: ir.DataType) -> ir.Model:
    """The graph that applies guidance, computes the logits and chooses the tokens. It is always fp32."""
    config = checkpoint.config
    write = GraphWriter("head", checkpoint.weights)
    conditional, unconditional = (
        write.cast(write.input(name, hidden_type, (1, "target", config.llm_config.hidden_size)), FLOAT)
        for name in ("conditional", "unconditional")
    )
    # The head is linear, so guiding before it gives the same logits for half the work.
    push = write.op("Mul", write.op("Sub", conditional, unconditional), write.input("guidance", FLOAT, (1,)))
    logits = write.heads(write.op("Add", conditional, push), config.num_audio_codebook)
    logits = write.reshape(logits, -1, config.num_audio_codebook, config.audio_vocab_size)
    logits.name = HEAD_LOGITS
    # LogSoftmax has no WebGPU kernel.
    shifted = write.op("Sub", logits, write.op("ReduceMax", logits, axes=[2], keepdims=1))
    total = write.op("Log", write.op("ReduceSum", write.op("Exp", shifted), write.integers(2), keepdims=0))
    allowed = write.slice(shifted, 2, 0, config.audio_mask_id)
    cells = ("target", config.num_audio_codebook)
    write.output("tokens", write.op("ArgMax", allowed, dtype=INT64, axis=2, keepdims=0), cells)
    write.output("scores", write.op("Sub", write.op("ReduceMax", allowed, axes=[2], keepdims=0), total), cells)
    return write.model()


def bridge_backbone(checkpoint: Checkpoint, precision: str) -> ir.Model:
    """The cache has the whole sequence's length, and a pass overwrites the rows at `target_positions`."""
    config, llm = checkpoint.config, checkpoint.config.llm_config
    write = GraphWriter("backbone", checkpoint.weights)
    transformer = Transformer(write, config)
    ids = write.cast(write.input("input_ids", INT64, (1, config.num_audio_codebook, "seq_new")), INT32)
    is_audio = write.input("audio_mask", BOOL, (1, "seq_new"))
    visible = write.input("attention_mask", BOOL, (1, 1, "seq_new", "seq_full"))
    positions = write.input("position_ids", INT64, (1, "seq_new"))
    written = write.reshape(write.input("target_positions", INT64, (1, "seq_new")), -1)
    slots, dims = cache_slots(llm.num_hidden_layers), (1, llm.num_key_value_heads, "seq_full", llm.head_dim)
    past = {slot: write.input(f"past_{slot}", FLOAT, dims) for slot in slots}
    start, end = write.slice(written, 0, 0, 1), write.op("Add", write.slice(written, 0, -1), write.integers(1))
    present = {}

    def join(slot: str, rows: ir.Value) -> ir.Value:
        # fp16 ScatterElements is absent or wrong in several releases of onnxruntime-web.
        before, after = write.slice(past[slot], 2, 0, start), write.slice(past[slot], 2, end)
        present[slot] = write.op("Concat", before, rows, after, axis=2)
        return present[slot]

    text_ids = write.op("Gather", ids, write.constant(0, np.int32), axis=1)
    text = write.embed("llm.embed_tokens.weight", text_ids, np.dtype(FLOAT_TYPES[precision]).itemsize)
    audio = transformer.embed_audio(write.op("Mul", ids, write.cast(is_audio, INT32)))
    audio_rows = write.op(
        "Greater", write.reshape(write.cast(is_audio, INT32), 1, -1, 1), write.constant(0, np.int32), dtype=BOOL
    )
    bias = write.op("Where", visible, write.constant(0), write.constant(MASKED_SCORE), dtype=FLOAT)
    bias = write.op("Concat", *[bias] * (llm.num_attention_heads // llm.num_key_value_heads), axis=2)
    hidden = transformer.layers(write.op("Where", audio_rows, audio, text, dtype=FLOAT), positions, join, bias)
    logits = write.heads(transformer.norm("llm.norm", hidden), config.num_audio_codebook)
    logits = write.transpose(
        write.reshape(logits, 1, -1, config.num_audio_codebook, config.audio_vocab_size), 0, 2, 1, 3
    )
    write.output("audio_logits", logits, (1, config.num_audio_codebook, "seq_new", config.audio_vocab_size))
    for slot in slots:
        write.output(f"present_{slot}", present[slot], dims)
    return write.model()
