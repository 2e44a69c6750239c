"""Work out a generator's architecture from its tensors, which cannot go stale as settings do."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from torch import Tensor

from voxkiln.runtime.errors import InputError, first_line
from voxkiln.train.vits.architecture import Architecture


def architecture_of(
    path: Path,
    weights: Mapping[str, Tensor],
    strides: Sequence[int] | None,
    dilations: Sequence[Sequence[int]] | None,
) -> Architecture:
    """Strides and dilations leave no trace in a shape, so without them Piper's are assumed."""

    def shape(name: str) -> Sequence[int]:
        if name not in weights:
            raise InputError(f"{path} lacks the tensor {name}, so it is not a Piper-style VITS voice.")
        return weights[name].shape

    def count(prefix: str) -> int:
        pattern = re.compile(re.escape(prefix) + r"\.(\d+)\.")
        return len({match.group(1) for name in weights if (match := pattern.match(name))})

    symbols, hidden = shape("enc_p.emb.weight")
    decoder_channels, latent, _ = shape("dec.conv_pre.weight")
    speakers, speaker_channels = weights["emb_g.weight"].shape if "emb_g.weight" in weights else (1, 512)
    usual = Architecture()

    def hifi_gan() -> dict[str, object]:
        kernels = [shape(f"dec.ups.{stage}.weight")[2] for stage in range(max(1, count("dec.ups")))]
        paired = "dec.resblocks.0.convs1.0.weight" in weights
        blocks = range(count("dec.resblocks") // len(kernels))
        return {
            "latent_channels": latent,
            "posterior_layers": count("enc_q.enc.in_layers") or usual.posterior_layers,
            "posterior_input": "linear" if "enc_q.pre.weight" in weights else "log",
            "upsample_strides": strides or [kernel // 2 for kernel in kernels],
            "upsample_kernels": kernels,
            "resblock_kernels": [
                shape(f"dec.resblocks.{block}.{'convs1' if paired else 'convs'}.0.weight")[2] for block in blocks
            ],
            "resblock_dilations": dilations or ([(1, 3, 5)] * len(blocks) if paired else usual.resblock_dilations),
            "paired_resblocks": paired,
        }

    source_filter = {"decoder": "source-filter", "upsample_strides": strides, "upsample_kernels": strides}
    try:
        return Architecture.model_validate(
            {
                "symbols": symbols,
                "speakers": speakers,
                "speaker_channels": speaker_channels,
                "hidden_channels": hidden,
                "filter_channels": shape("enc_p.encoder.ffn_layers.0.conv_1.weight")[0],
                "heads": hidden // shape("enc_p.encoder.attn_layers.0.emb_rel_k")[2],
                "text_layers": count("enc_p.encoder.attn_layers"),
                "decoder_channels": decoder_channels,
                **(source_filter if "dec.gains.weight" in weights else hifi_gan()),
            }
        )
    except ValueError as error:
        raise InputError(f"{path} is not a Piper-style VITS voice ({first_line(error)}).") from None
