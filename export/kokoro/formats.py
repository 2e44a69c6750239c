"""Write Kokoro in the two GGUF layouts. The readers in runtime/engines/kokoro say what each loader requires."""

from collections.abc import Mapping
from itertools import accumulate
from pathlib import Path

import numpy as np
from gguf import GGMLQuantizationType

from voxkiln.export.kokoro.pronunciation import as_json
from voxkiln.export.kokoro.source import Source
from voxkiln.quantize.blocks import BF16, F16, F32, Precision, storage_type
from voxkiln.quantize.gguf_writing import write_gguf
from voxkiln.runtime.bundle.gguf_file import Field
from voxkiln.runtime.engines.kokoro import audiocpp, crispasr
from voxkiln.runtime.engines.kokoro.package import MOST_SYMBOLS, SAMPLE_RATE, STYLE_WIDTH, Weights, pooler_shapes
from voxkiln.train.kokoro.config import Config


def write_audiocpp(path: Path, source: Source, precision: Precision, spec: str, files: Mapping[str, bytes]) -> None:
    """`files` are embedded beside the config and the voices."""
    weights = unfolded(source.weights)
    shapes = {name: list(weights[name].shape) for name in sorted(weights)}
    embedded = dict(sorted({**files, **_own_files(source)}.items()))
    fields = {
        "general.name": Field("string", f"Kokoro {precision}"),
        "kokoro.languages": Field("string[]", source.languages),
        "kokoro.voices": Field("string[]", sorted(source.voices)),
        # audio.cpp's first Kokoro loader reads these keys. Later loaders read the three `audiocpp.tensor_` keys.
        "kokoro.tensor_names": Field("string[]", list(shapes)),
        **{f"kokoro.tensor_shape.{name}": Field("int64[]", shape) for name, shape in shapes.items()},
        "audiocpp.tensor_names": Field("string[]", [f"kokoro/{name}" for name in shapes]),
        "audiocpp.tensor_ranks": Field("int32[]", [len(shape) for shape in shapes.values()]),
        "audiocpp.tensor_shapes": Field("int64[]", [size for shape in shapes.values() for size in shape]),
        "audiocpp.model_spec.version": Field("uint32", 1),
        "audiocpp.model_spec.family": Field("string", audiocpp.ARCHITECTURE),
        "audiocpp.model_spec.json": Field("string", spec),
        "audiocpp.embedded_files.names": Field("string[]", list(embedded)),
        "audiocpp.embedded_files.offsets": Field("uint64[]", [0, *accumulate(map(len, embedded.values()))]),
        "audiocpp.embedded_files.data": Field("uint8[]", b"".join(embedded.values())),
    }
    # Numbered, because some names are longer than ggml allows.
    tensors = {
        f"kokoro.{index}": (weights[name], storage_type(weights[name].shape, precision))
        for index, name in enumerate(shapes)
    }
    write_gguf(path, audiocpp.ARCHITECTURE, fields, tensors)


def write_crispasr(path: Path, source: Source, precision: Precision) -> None:
    """Each voice goes into `voices/` beside the model."""
    renamed = {crispasr.stored_name(name): values for name, values in _with_pooler(source.weights).items()}
    tensors = {name: (values, _crispasr_type(name, values.shape, precision)) for name, values in renamed.items()}
    fields = {"general.name": Field("string", f"Kokoro {precision}"), **_crispasr_fields(source.config)}
    write_gguf(path, crispasr.ARCHITECTURE, fields, tensors)
    folder = path.with_name("voices")
    folder.mkdir()
    for voice, styles in source.voices.items():
        fields = {
            "kokoro_voice.name": Field("string", voice),
            "kokoro_voice.max_phonemes": Field("uint32", MOST_SYMBOLS),
            "kokoro_voice.style_dim": Field("uint32", STYLE_WIDTH),
        }
        pack = {crispasr.VOICE_TENSOR: (styles[:, None], F32)}
        write_gguf(folder / f"{voice}.gguf", crispasr.VOICE_ARCHITECTURE, fields, pack)


def voice_files(source: Source) -> dict[str, bytes]:
    return {f"voices/{voice}.bin": styles.astype("<f4").tobytes() for voice, styles in source.voices.items()}


def unfolded(weights: Weights) -> Weights:
    """The weights as in the makers' checkpoint: with ALBERT's pooler, and two tensors per weight-normed kernel."""
    found: Weights = {}
    for name, values in _with_pooler(weights).items():
        if audiocpp.is_weight_normed(name, values.shape):
            found |= {f"{name}_g": audiocpp.norms(values), f"{name}_v": values}
        else:
            found[name] = values
    return found


def _with_pooler(weights: Weights) -> Weights:
    shapes = pooler_shapes({name: values.shape for name, values in weights.items()})
    return weights | {name: np.zeros(shape, np.float32) for name, shape in shapes.items()}


def _own_files(source: Source) -> dict[str, bytes]:
    return voice_files(source) | {
        "config.json": as_json(source.config.model_dump()),
        "vocab.tsv": audiocpp.vocabulary_table(source.config.vocab),
        "voices.json": as_json({voice: audiocpp.voice_entry(voice) for voice in source.voices}),
    }


def _crispasr_type(name: str, shape: tuple[int, ...], precision: Precision) -> GGMLQuantizationType:
    usual = storage_type(shape, precision)
    # Beside Q8_0 matrices the kernels are F16, which is the same size as BF16 and more precise.
    return F16 if crispasr.needs_f16(name, shape) or (usual == BF16 and precision == "q8_0") else usual


def _crispasr_fields(config: Config) -> dict[str, Field]:
    generator = config.istftnet
    sizes = config.model_dump() | {f"plbert.{key}": value for key, value in config.plbert.model_dump().items()}
    sizes |= {
        "sample_rate": SAMPLE_RATE,
        "vocab_size": config.n_token,
        "plbert.vocab_size": config.n_token,
        "istft.init_channel": generator.upsample_initial_channel,
        "istft.n_fft": generator.gen_istft_n_fft,
        "istft.hop_size": generator.gen_istft_hop_size,
        "istft.resblock_n_dilations": len(generator.resblock_dilation_sizes[0]),
    }
    lists = {key: np.ravel(getattr(generator, key)).tolist() for key in crispasr.LIST_KEYS}
    symbols = {index: symbol for symbol, index in config.vocab.items()}
    return {
        **{f"kokoro.{key}": Field("uint32", sizes[key]) for key in crispasr.SIZE_KEYS},
        **{f"kokoro.istft.{key}": Field("int32[]", values) for key, values in lists.items()},
        "tokenizer.ggml.tokens": Field("string[]", [symbols.get(index, "") for index in range(config.n_token)]),
    }
