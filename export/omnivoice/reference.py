"""The float model that the graphs are checked against. It shares the weights with them and no code.

The layers are transformers' own Qwen3, DAC and HuBERT. Its class for the whole codec is not used,
since that class cannot be imported without torchaudio.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from torch.nn import functional
from transformers.models.dac.modeling_dac import DacDecoder, DacEncoder
from transformers.models.qwen3.modeling_qwen3 import Qwen3RotaryEmbedding

from voxkiln.export.omnivoice.checkpoint import Checkpoint, Weights
from voxkiln.runtime.audio.samples import Audio
from voxkiln.runtime.engines.omnivoice.layout import Codes
from voxkiln.runtime.engines.omnivoice.prompt import Prompt


def _loaded(make: Callable[[], torch.nn.Module], weights: Weights, prefix: str) -> Any:
    """Build a module on the meta device and assign the checkpoint's tensors, so that each is in memory only once."""
    with torch.device("meta"):
        module = make()
    names = (name for name in weights.shapes if name.startswith(prefix))
    module.load_state_dict({name.removeprefix(prefix): torch.from_numpy(weights[name]) for name in names}, assign=True)
    return module.eval()


class ReferenceModel:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self._config, weights = checkpoint.config, checkpoint.weights
        config = transformers.Qwen3Config(**self._config.llm_config.model_dump(exclude={"model_type"}))
        self._llm = _loaded(lambda: transformers.Qwen3Model(config), weights, "llm.")
        self._llm.rotary_emb = Qwen3RotaryEmbedding(config)
        self._embeddings = torch.from_numpy(weights["audio_embeddings.weight"])
        self._heads = torch.from_numpy(weights["audio_heads.weight"])

    @torch.inference_mode()
    def logits(self, prompt: Prompt | None, target: Codes) -> NDArray[np.float32]:
        """[codebooks, target frames, vocabulary], from one pass over everything. None is the unconditional pass."""
        codebooks, frames = target.shape
        codes = torch.from_numpy(np.hstack([prompt.reference, target]) if prompt else target)
        tables = self._embeddings.view(codebooks, self._config.audio_vocab_size, -1)
        rows = tables[torch.arange(codebooks)[:, None], codes].sum(dim=0)
        if prompt:
            rows = torch.cat([self._llm.embed_tokens(torch.from_numpy(prompt.ids)), rows])
        # With no mask, attention would be causal.
        everything = torch.zeros(1, 1, len(rows), len(rows))
        hidden = self._llm(inputs_embeds=rows[None], attention_mask=everything, use_cache=False).last_hidden_state
        logits = functional.linear(hidden[0, -frames:], self._heads)
        return np.asarray(logits.view(frames, codebooks, -1).transpose(0, 1))


class ReferenceCodec:
    def __init__(self, checkpoint: Checkpoint) -> None:
        config, weights = checkpoint.codec_config, checkpoint.codec_weights
        dac = transformers.DacConfig(**config.acoustic_model_config.model_dump(exclude={"model_type"}))
        # DacConfig derives these two, and the codec overrides them.
        dac.hidden_size = config.acoustic_model_config.hidden_size
        dac.upsampling_ratios = list(config.acoustic_model_config.upsampling_ratios)
        sizes = config.semantic_model_config.model_dump(exclude={"model_type"})
        hubert = transformers.HubertConfig(**sizes, mask_time_prob=0.0)
        self._weights = weights
        self._quantizers = [f"quantizer.quantizers.{index}" for index in range(checkpoint.config.num_audio_codebook)]
        self._hubert = _loaded(lambda: transformers.HubertModel(hubert), weights, "semantic_model.")
        self._encoder = _loaded(lambda: DacEncoder(dac), weights, "acoustic_encoder.")
        self._decoder = _loaded(lambda: DacDecoder(dac), weights, "acoustic_decoder.")
        self._decoder.tanh = torch.nn.Identity()
        for block in self._decoder.block:
            block.conv_t1.output_padding = (block.conv_t1.stride[0] % 2,)

    @torch.inference_mode()
    def decode(self, codes: Codes) -> Audio:
        entries = [self._entry(name, torch.from_numpy(row)) for name, row in zip(self._quantizers, codes, strict=True)]
        return np.asarray(self._decoder(self._linear("fc2", torch.stack(entries).sum(dim=0)).T[None])[0, 0])

    @torch.inference_mode()
    def encode(self, audio: Audio) -> Codes:
        samples = torch.from_numpy(audio)
        states = self._hubert(functional.pad(_resampled(samples), (160, 160))[None], output_hidden_states=True)
        semantic = self._conv("encoder_semantic.conv", torch.cat(states.hidden_states).mean(dim=0)[::2].T)
        for block in (f"encoder_semantic.conv_blocks.{index}" for index in range(2)):
            for unit in (f"{block}.res_units.{index}" for index in range(2)):
                inner = functional.elu(self._conv(f"{unit}.conv1", functional.elu(semantic)))
                semantic = semantic + self._conv(f"{unit}.conv2", inner)
            semantic = self._conv(f"{block}.conv", semantic)
        residual = self._linear("fc", torch.cat([self._encoder(samples[None, None])[0], semantic]).T)
        rows = []
        for name in self._quantizers:
            table = self._tensor(f"{name}.codebook.embed")
            rows.append(torch.cdist(self._linear(f"{name}.project_in", residual), table).argmin(dim=1))
            residual = residual - self._entry(name, rows[-1])
        return np.asarray(torch.stack(rows))

    def _tensor(self, name: str) -> torch.Tensor:
        return torch.from_numpy(self._weights[name])

    def _linear(self, name: str, value: torch.Tensor) -> torch.Tensor:
        return functional.linear(value, self._tensor(f"{name}.weight"), self._tensor(f"{name}.bias"))

    def _conv(self, name: str, value: torch.Tensor) -> torch.Tensor:
        bias = self._tensor(f"{name}.bias") if f"{name}.bias" in self._weights.shapes else None
        return functional.conv1d(value, self._tensor(f"{name}.weight"), bias, padding="same")

    def _entry(self, quantizer: str, codes: torch.Tensor) -> torch.Tensor:
        return self._linear(f"{quantizer}.project_out", self._tensor(f"{quantizer}.codebook.embed")[codes])


def _resampled(samples: torch.Tensor) -> torch.Tensor:
    """24 to 16 kHz by way of 48 kHz: a Hann-windowed sinc of six zero crossings, cut off at 99% of 8 kHz."""
    doubled = torch.stack([samples, torch.zeros_like(samples)], dim=1).view(1, -1)
    cutoff = 0.99 / 3
    half_width = math.floor(6 / cutoff)
    crossings = torch.arange(-half_width, half_width + 1) * cutoff
    kernel = 2 * cutoff * torch.sinc(crossings) * (0.5 + 0.5 * torch.cos(math.pi * crossings / 6))
    return functional.conv1d(doubled, kernel[None, None], stride=3, padding=half_width)[0]
