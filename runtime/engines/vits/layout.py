"""The files of a VITS bundle. `onnx` has Piper's one graph, and every other format two."""

from collections.abc import Mapping

from pydantic import NonNegativeInt, PositiveInt

from voxkiln.runtime.bundle.graph_spec import GraphSpec
from voxkiln.runtime.bundle.manifest import Bundle, Details

MODEL, CONFIG, TOKENS = "model.onnx", "model.onnx.json", "tokens.txt"
SHERPA_LEXICON = "lexicon.txt"
# The weights that have a row for each.
EMBEDDINGS = {"symbols": "enc_p.emb.weight", "speakers": "emb_g.weight"}
IDS_PER_ALPHABET_PROBE = 64
# It takes Piper's inputs, and gives the decoder's.
FRONT = GraphSpec("front", "front.onnx", "host")
DECODER = "decoder.onnx"
LATENTS, SPEAKER = "latents", "speaker_embedding"


class _Details(Details):
    hop_length: PositiveInt
    receptive_field: NonNegativeInt


class _Naming(Details):
    # A released voice is named as Piper's are.
    model_file: str = MODEL


def is_split(bundle: Bundle) -> bool:
    return bundle.manifest.format != "onnx"


def main_graph(bundle: Bundle) -> str:
    """The file that takes Piper's inputs."""
    return FRONT.file if is_split(bundle) else _Naming.of(bundle).model_file


def config_file(bundle: Bundle) -> str:
    return f"{_Naming.of(bundle).model_file}.json"


def alphabet_probes(symbols: Mapping[str, int]) -> dict[str, list[int]]:
    """The ids of the probes that together use every symbol."""
    ids = sorted(set(symbols.values()))
    starts = range(0, len(ids), IDS_PER_ALPHABET_PROBE)
    return {f"symbols-{start}": ids[start : start + IDS_PER_ALPHABET_PROBE] for start in starts}


def decoder_spec(bundle: Bundle) -> GraphSpec:
    details = _Details.of(bundle)
    return GraphSpec("decoder", DECODER, "device", LATENTS, details.hop_length, details.receptive_field, "waveform")
