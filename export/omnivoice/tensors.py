"""The name and shape of every tensor that the export reads."""

from voxkiln.export.omnivoice.architecture import CodecConfig, Dac, Hubert, ModelConfig

Shapes = dict[str, tuple[int, ...]]
POSITION_CONV = "semantic_model.encoder.pos_conv_embed.conv"
# Weight normalisation keeps a magnitude and a direction.
POSITION_GAIN, POSITION_DIRECTION = (f"{POSITION_CONV}.parametrizations.weight.original{index}" for index in (0, 1))


def layer(name: str, *shape: int) -> Shapes:
    return {f"{name}.weight": shape, f"{name}.bias": shape[:1]}


def model_shapes(config: ModelConfig) -> Shapes:
    llm = config.llm_config
    width, inner = llm.hidden_size, llm.intermediate_size
    queries, keys = llm.num_attention_heads * llm.head_dim, llm.num_key_value_heads * llm.head_dim
    per_layer = {
        "input_layernorm": (width,),
        "self_attn.q_proj": (queries, width),
        "self_attn.k_proj": (keys, width),
        "self_attn.v_proj": (keys, width),
        "self_attn.o_proj": (width, queries),
        "self_attn.q_norm": (llm.head_dim,),
        "self_attn.k_norm": (llm.head_dim,),
        "post_attention_layernorm": (width,),
        "mlp.gate_proj": (inner, width),
        "mlp.up_proj": (inner, width),
        "mlp.down_proj": (width, inner),
    }
    audio = (config.num_audio_codebook * config.audio_vocab_size, width)
    shapes: Shapes = {"llm.embed_tokens.weight": (llm.vocab_size, width), "llm.norm.weight": (width,)}
    for index in range(llm.num_hidden_layers):
        shapes |= {f"llm.layers.{index}.{name}.weight": shape for name, shape in per_layer.items()}
    return shapes | {"audio_embeddings.weight": audio, "audio_heads.weight": audio}


def codec_shapes(config: CodecConfig, codebooks: int) -> Shapes:
    dac, latent = config.acoustic_model_config, config.latent_size
    shapes = layer("fc", latent, latent) | layer("fc2", dac.hidden_size, latent)
    for index in range(codebooks):
        name = f"quantizer.quantizers.{index}"
        shapes[f"{name}.codebook.embed"] = (config.codebook_size, config.codebook_dim)
        shapes |= layer(f"{name}.project_in", config.codebook_dim, latent)
        shapes |= layer(f"{name}.project_out", latent, config.codebook_dim)
    hubert = config.semantic_model_config
    shapes["encoder_semantic.conv.weight"] = (hubert.hidden_size, hubert.hidden_size, 3)
    shapes |= semantic_blocks("encoder_semantic", hubert.hidden_size)
    return shapes | _acoustic_encoder(dac) | _acoustic_decoder(dac) | _hubert(hubert)


def semantic_blocks(name: str, width: int) -> Shapes:
    shapes: Shapes = {}
    for block in (f"{name}.conv_blocks.0", f"{name}.conv_blocks.1"):
        shapes |= layer(f"{block}.conv", width, width, 3)
        for unit in (f"{block}.res_units.0", f"{block}.res_units.1"):
            shapes |= {f"{unit}.conv1.weight": (width, width, 3), f"{unit}.conv2.weight": (width, width, 1)}
    return shapes


def _snake(name: str, width: int) -> Shapes:
    return {f"{name}.alpha": (1, width, 1)}


def _residual_units(block: str, width: int) -> Shapes:
    shapes: Shapes = {}
    for unit in (f"{block}.res_unit{number}" for number in (1, 2, 3)):
        shapes |= _snake(f"{unit}.snake1", width) | layer(f"{unit}.conv1", width, width, 7)
        shapes |= _snake(f"{unit}.snake2", width) | layer(f"{unit}.conv2", width, width, 1)
    return shapes


def _acoustic_encoder(dac: Dac) -> Shapes:
    width = dac.encoder_hidden_size
    shapes = layer("acoustic_encoder.conv1", width, 1, 7)
    for index, stride in enumerate(dac.downsampling_ratios):
        block = f"acoustic_encoder.block.{index}"
        shapes |= _residual_units(block, width) | _snake(f"{block}.snake1", width)
        shapes |= layer(f"{block}.conv1", 2 * width, width, 2 * stride)
        width *= 2
    return (
        shapes | _snake("acoustic_encoder.snake1", width) | layer("acoustic_encoder.conv2", dac.hidden_size, width, 3)
    )


def _acoustic_decoder(dac: Dac) -> Shapes:
    width = dac.decoder_hidden_size
    shapes = layer("acoustic_decoder.conv1", width, dac.hidden_size, 7)
    for index, stride in enumerate(dac.upsampling_ratios):
        block = f"acoustic_decoder.block.{index}"
        shapes |= _snake(f"{block}.snake1", width) | _residual_units(block, width // 2)
        shapes |= {f"{block}.conv_t1.weight": (width, width // 2, 2 * stride), f"{block}.conv_t1.bias": (width // 2,)}
        width //= 2
    return shapes | _snake("acoustic_decoder.snake1", width) | layer("acoustic_decoder.conv2", 1, width, 7)


def _hubert(hubert: Hubert) -> Shapes:
    width, features, taps = hubert.hidden_size, hubert.conv_dim, hubert.num_conv_pos_embeddings
    shapes = layer("semantic_model.feature_extractor.conv_layers.0.layer_norm", features[0])
    for index, shape in enumerate(zip(features, (1, *features), hubert.conv_kernel, strict=False)):
        shapes[f"semantic_model.feature_extractor.conv_layers.{index}.conv.weight"] = shape
    shapes |= layer("semantic_model.feature_projection.layer_norm", features[-1])
    shapes |= layer("semantic_model.feature_projection.projection", width, features[-1])
    shapes[POSITION_GAIN] = (1, 1, taps)
    shapes[POSITION_DIRECTION] = (width, width // hubert.num_conv_pos_embedding_groups, taps)
    shapes[f"{POSITION_CONV}.bias"] = (width,)
    shapes |= layer("semantic_model.encoder.layer_norm", width)
    for name in (f"semantic_model.encoder.layers.{index}" for index in range(hubert.num_hidden_layers)):
        for projection in ("q", "k", "v", "out"):
            shapes |= layer(f"{name}.attention.{projection}_proj", width, width)
        shapes |= layer(f"{name}.feed_forward.intermediate_dense", hubert.intermediate_size, width)
        shapes |= layer(f"{name}.feed_forward.output_dense", width, hubert.intermediate_size)
        shapes |= layer(f"{name}.layer_norm", width) | layer(f"{name}.final_layer_norm", width)
    return shapes
