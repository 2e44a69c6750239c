"""The files of a VITS bundle. Its model is either Piper's one graph, or split into a front and a decoder."""

from collections.abc import Mapping

from pydantic import NonNegativeInt, PositiveInt

from voxkiln.runtime.bundle.graph_spec import GraphSpec
from voxkiln.runtime.bundle.manifest import Bundle, Details
from voxkiln.runtime.engines import is_split

MODEL, CONFIG, TOKENS = "model.onnx", "model.onnx.json", "tokens.txt"
SHERPA_LEXICON = "lexicon.txt"
# The embedding tables, by what each of their rows stands for.
EMBEDDINGS = {"symbols": "enc_p.emb.weight", "speakers": "emb_g.weight"}
IDS_PER_ALPHABET_PROBE = 64
# The front takes Piper's inputs, and gives the decoder's inputs.
FRONT = GraphSpec("front", "front.onnx", "host")
DECODER = "decoder.onnx"
LATENTS, SPEAKER = "latents", "speaker_embedding"


class _Frames(Details):
    hop_length: PositiveInt


class _Details(_Frames):
    receptive_field: NonNegativeInt


class _Naming(Details):
    # A voice with a release.name has its file named as Piper's voices are.
    model_file: str = MODEL


def main_graph(bundle: Bundle) -> str:
    """The file that takes Piper's inputs."""
    return FRONT.file if is_split(bundle) else _Naming.of(bundle).model_file


def hop_length(bundle: Bundle) -> int:
    return _Frames.of(bundle).hop_length


def config_file(bundle: Bundle) -> str:
    return f"{_Naming.of(bundle).model_file}.json"


def alphabet_probes(symbols: Mapping[str, int]) -> dict[str, list[int]]:
    """The ids of the probes that together use every symbol."""
    ids = sorted(set(symbols.values()))
    starts = range(0, len(ids), IDS_PER_ALPHABET_PROBE)
    return {f"symbols-{start}": ids[start : start + IDS_PER_ALPHABET_PROBE] for start in starts}


def graph_specs(bundle: Bundle) -> list[GraphSpec]:
    if not is_split(bundle):
        return [GraphSpec("model", main_graph(bundle), gives="waveform", may_mark_tiles=True)]
    sizes = _Details.of(bundle)
    return [
        FRONT,
        GraphSpec("decoder", DECODER, "device", LATENTS, sizes.hop_length, sizes.receptive_field, "waveform"),
    ]
