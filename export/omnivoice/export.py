"""The export stage: a checkpoint in, a bundle out."""

import shutil
from pathlib import Path

import numpy as np
import onnx_ir as ir

from voxkiln.convert.graphs import load, serialise
from voxkiln.convert.rewriter import Rewriter
from voxkiln.convert.rewrites.one_codebook_table import OneCodebookTable
from voxkiln.export.backends.webgpu import graphs as webgpu
from voxkiln.export.lowering import REWRITE_SNR_DB
from voxkiln.export.omnivoice.backbones import bridge_backbone, lean_backbone, lean_head
from voxkiln.export.omnivoice.checkpoint import Checkpoint
from voxkiln.export.omnivoice.codec import decoder_graph, encoder_graph
from voxkiln.export.omnivoice.disk import require_space
from voxkiln.export.omnivoice.licences import licences, write_licences
from voxkiln.export.omnivoice.options import ExportOptions
from voxkiln.export.omnivoice.probing import record_probes
from voxkiln.quantize.fp16 import to_fp16
from voxkiln.runtime.bundle.manifest import Bundle, Manifest
from voxkiln.runtime.bundle.origin import Origin
from voxkiln.runtime.console import note
from voxkiln.runtime.engines.omnivoice import layout
from voxkiln.runtime.errors import CheckFailed
from voxkiln.runtime.storage import write_json

# The bridge expects one file, which has to fit an ArrayBuffer.
BRIDGE_SHARD_BYTES = 1900 << 20


def export(options: ExportOptions, out: Path, source: Path) -> None:
    checkpoint = Checkpoint.open(source)
    config, llm = checkpoint.config, checkpoint.config.llm_config
    size = checkpoint.weights.parameters * (2 if options.precision == "fp16" else 4)
    size += checkpoint.codec_weights.parameters * 4
    require_space(out, 2 * size, "The bundle, with its copy in the cache,", "VOXKILN_CACHE")
    files = layout.file_names(options.format, options.precision)

    note("  running the float reference")
    decoder = Rewriter("decoder", load(serialise(decoder_graph(checkpoint))), record_probes(checkpoint, out))
    decoder.apply(OneCodebookTable(), smallest_snr_db=REWRITE_SNR_DB)
    webgpu.rewrite(decoder)
    note(f"  writing {checkpoint.weights.parameters / 1e6:.3g} M parameters in {options.precision}, and the codec")
    # The bridge reads each codec graph as a single file.
    codec_shards = webgpu.SHARD_BYTES if options.format == "lean" else None
    webgpu.save(decoder.model, out / files.decoder, codec_shards)
    webgpu.save(encoder_graph(checkpoint), out / files.encoder, codec_shards)
    (_write_lean if options.format == "lean" else _write_bridge)(checkpoint, options.precision, out / files.backbone)
    for name in (layout.TOKENIZER, layout.TOKENIZER_CONFIG):
        shutil.copyfile(source / name, out / name)
    write_licences(source, out, stand_in=config.stand_in)

    details = layout.OmniVoiceDetails(
        layers=llm.num_hidden_layers,
        cache_heads=llm.num_key_value_heads,
        head_size=llm.head_dim,
        text_vocabulary=llm.vocab_size,
        codebooks=config.num_audio_codebook,
        mask_id=config.audio_mask_id,
        refresh=options.refresh,
    )
    rewrites = {outcome.rewrite: outcome.matches for outcome in decoder.outcomes}
    manifest = Manifest(
        family="omnivoice",
        format=options.format,
        precision=options.precision,
        sample_rate=layout.SAMPLE_RATE,
        weights="stand-in" if config.stand_in else "real",
        source=Origin.read(source).as_json(),
        licences=licences(stand_in=config.stand_in),
        details=details.model_dump() | {"rewrites": rewrites},
    )
    Bundle.seal(out, manifest)


def _write_lean(checkpoint: Checkpoint, precision: str, path: Path) -> None:
    half = precision == "fp16"
    backbone = lean_backbone(checkpoint)
    webgpu.save(to_fp16(backbone) if half else backbone, path, webgpu.SHARD_BYTES)
    webgpu.save(
        lean_head(checkpoint, ir.DataType.FLOAT16 if half else ir.DataType.FLOAT), path.with_name(layout.HEAD), None
    )
    with np.errstate(over="ignore"):
        table = checkpoint.weights["llm.embed_tokens.weight"].astype(layout.FLOAT_TYPES[precision], copy=False)
    if not np.isfinite(table).all():
        raise CheckFailed("The text embeddings are beyond the range of fp16. Use precision=fp32.")
    np.save(path.with_name(layout.TEXT_TABLE), table)


def _write_bridge(checkpoint: Checkpoint, precision: str, path: Path) -> None:
    backbone = bridge_backbone(checkpoint, precision)
    data_files = webgpu.save(to_fp16(backbone) if precision == "fp16" else backbone, path, BRIDGE_SHARD_BYTES)
    write_json(path.with_name(layout.file_names("bridge", precision).data_list), data_files)
    shared = {"audio_vocab_size", "audio_mask_id", "num_audio_codebook", "audio_codebook_weights"}
    rates = {"sampling_rate": layout.SAMPLE_RATE, "frame_rate": layout.FRAME_RATE}
    write_json(path.with_name(layout.BRIDGE_CONFIG), checkpoint.config.model_dump(include=shared) | rates)
