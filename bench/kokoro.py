"""Kokoro against kokoro-onnx and sherpa-onnx with the source graph, and its smaller files against its `fp32`."""

from collections.abc import Iterator

import numpy as np

from bench import texts
from bench.benchmark import Benchmark, Side
from bench.onnx_sides import for_sherpa, native_sides
from bench.setup import Setup
from voxkiln.export.kokoro.fetch import ONNX
from voxkiln.runtime import hub
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.engines.kokoro.package import OnnxPackage
from voxkiln.runtime.text.kokoro import front_end

VOICE = "af_heart"
KEYS = ("format=onnx", "npm_voices=true", "languages=en-us")
SMALL = {"fp16": ("format=onnx", "precision=fp16"), "int8": ("format=onnx", "precision=int8"), "q8_0": ()}


def benchmarks(setup: Setup) -> Iterator[Benchmark]:
    bundle, python = Bundle.open(setup.bundle("kokoro", "kokoro", *KEYS)), setup.peer("bench")
    origin, source, package = bundle.manifest.source, f"onnx/{ONNX}", OnnxPackage(bundle)
    published = hub.download(origin["repo"], [source], revision=origin["revision"], cure="Build it again.").folder
    voices, styles = setup.out / "kokoro-voices.npz", package.styles(VOICE)[:, None]
    np.savez(voices, allow_pickle=False, **{VOICE: styles})
    metadata = {"model_type": "kokoro", "version": 2, "sample_rate": bundle.manifest.sample_rate, "n_speakers": 1}
    metadata |= {"has_espeak": 1, "voice": "en-us", "style_dim": ",".join(map(str, styles.shape))}
    files = {
        "model": for_sherpa(published / source, setup.out / "sherpa-kokoro.onnx", metadata),
        "voices": bundle.file(f"voices/{VOICE}.bin"),
        "tokens": setup.out / "kokoro-tokens.txt",
    }
    files["tokens"].write_text("".join(f"{symbol} {id}\n" for symbol, id in package.vocabulary.items()), "utf-8")

    # A peer is handed our phonemes, so that all speak the same ids. Only our side's time includes making them.
    def peer(label: str, model: object, text: str, work: str = "kokoro") -> Side:
        arguments = {"model": model, "voices": voices, "voice": VOICE, "phonemes": front_end("en-us")(text)}
        return Side(label, f"bench.sides.onnx_peers:{work}", arguments, python)

    def ours(text: str) -> dict[str, object]:
        return {"bundle": bundle.folder, "text": text, "voice": VOICE}

    def sides(text: str) -> list[Side]:
        arguments = {"family": "kokoro", "phonemes": front_end("en-us")(text), **files}
        sherpa = Side("sherpa-onnx", "bench.sides.onnx_peers:sherpa", arguments, python)
        native = native_sides("bench.sides.ours:whole", ours(text))
        return [peer("kokoro-onnx", published / source, text), sherpa, *native]

    rewritten = [
        Side("voxkiln, cpu", "bench.sides.ours:whole", ours(texts.FIVE_SECONDS) | {"target": "cpu"}),
        peer("kokoro-onnx, our file", bundle.file(ONNX), texts.FIVE_SECONDS),
    ]
    yield Benchmark("Kokoro, 5 s", [*sides(texts.FIVE_SECONDS), *rewritten], peers=2)
    yield Benchmark("Kokoro, 27 s", sides(texts.THIRTY_SECONDS), peers=2)
    first = peer("kokoro-onnx", published / source, texts.TEN_SECONDS, "kokoro_first_audio")
    streamed = native_sides("bench.sides.ours:first_audio", ours(texts.TEN_SECONDS))
    yield Benchmark("Kokoro, first audio", [first, *streamed])
    if setup.only in (title := "Kokoro, small files"):
        folders = {name: setup.bundle(f"kokoro-{name}", "kokoro", *KEYS[1:], *keys) for name, keys in SMALL.items()}
        precisions = [
            Side(name, "bench.sides.ours:whole", ours(texts.FIVE_SECONDS) | {"bundle": folder}, fills_a_cache=True)
            for name, folder in {"fp32": bundle.folder, **folders}.items()
        ]
        yield Benchmark(title, precisions, rounds=9)
