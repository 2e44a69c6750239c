"""Kokoro's `format=onnx` against kokoro-onnx with the source graph."""

from collections.abc import Iterator

import numpy as np

from bench import texts
from bench.benchmark import Benchmark, Side
from bench.setup import Setup
from voxkiln.export.kokoro.fetch import ONNX
from voxkiln.runtime import hub
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.engines.kokoro.package import OnnxPackage
from voxkiln.runtime.text.kokoro import front_end

VOICE = "af_heart"
KEYS = ("format=onnx", "npm_voices=true", "languages=en-us")


def benchmarks(setup: Setup) -> Iterator[Benchmark]:
    bundles = {
        "voxkiln": setup.bundle("kokoro", "kokoro", *KEYS),
        "voxkiln, auto": setup.bundle("kokoro-auto", "kokoro", *KEYS, "precision=auto"),
    }
    lossless, python = Bundle.open(bundles["voxkiln"]), setup.peer("bench")
    origin, source = lossless.manifest.source, f"onnx/{ONNX}"
    published = hub.download(origin["repo"], [source], revision=origin["revision"], cure="Build it again.").folder
    voices = setup.out / "kokoro-voices.npz"
    np.savez(voices, allow_pickle=False, **{VOICE: OnnxPackage(lossless).styles(VOICE)[:, None]})

    # The peer is handed our phonemes, so that both speak the same ids. Only our side's time includes making them.
    def peer(label: str, model: object, text: str) -> Side:
        arguments = {"model": model, "voices": voices, "voice": VOICE, "phonemes": front_end("en-us")(text)}
        return Side(label, "bench.sides.onnx_peers:kokoro", arguments, python)

    def sides(text: str) -> list[Side]:
        ours = ({"bundle": bundle, "text": text, "voice": VOICE} for bundle in bundles.values())
        named = (Side(label, "bench.sides.ours:whole", given) for label, given in zip(bundles, ours, strict=True))
        return [peer("kokoro-onnx", published / source, text), *named]

    with_our_file = peer("kokoro-onnx, our file", lossless.file(ONNX), texts.FIVE_SECONDS)
    yield Benchmark("Kokoro, 5 s", [*sides(texts.FIVE_SECONDS), with_our_file])
    yield Benchmark("Kokoro, 30 s", sides(texts.THIRTY_SECONDS), rounds=3)
    yield Benchmark("Kokoro, ten times", sides(f"{texts.FIVE_SECONDS} " * 10)[1:2], rounds=2)
