"""A medium and a high VITS voice, against piper-tts and sherpa-onnx with the published files."""

import sys
from collections.abc import Iterator
from pathlib import Path

import onnx

from bench import texts
from bench.benchmark import Benchmark, Side
from bench.onnx_sides import for_sherpa, native_sides
from bench.setup import Setup
from bench.worker import COMMAND
from voxkiln.runtime import hub, load
from voxkiln.runtime.bundle.manifest import Bundle

VOICES = {"medium": "en_US-ljspeech-medium", "high": "en_GB-cori-high"}


def benchmarks(setup: Setup) -> Iterator[Benchmark]:
    for size in VOICES:
        yield from _benchmarks(setup, size)


def published_file(bundle: Path, name: str) -> Path:
    """The catalogue's own ONNX file, from which the bundle was built."""
    origin = Bundle.open(bundle).manifest.source
    snapshot = hub.download(origin["repo"], ["voices.json"], revision=origin["revision"], cure="Build it again.")
    return next(snapshot.folder.rglob(f"{name}.onnx"))


def _benchmarks(setup: Setup, size: str) -> Iterator[Benchmark]:
    bundle, python = setup.bundle(f"vits-{size}", "vits", f"source={VOICES[size]}"), setup.peer("bench")
    published = published_file(bundle, VOICES[size])
    metadata = {entry.key: entry.value for entry in onnx.load(bundle / "model.onnx").metadata_props}
    files = {"model": for_sherpa(published, setup.out / f"sherpa-{size}.onnx", metadata)}
    files["tokens"] = bundle / "tokens.txt"

    # Without noise in the durations, every run of every side is equally long.
    def piper(label: str, model: object, text: str, **more: object) -> Side:
        arguments = {"model": model, "text": text, "noise_w_scale": 0, **more}
        return Side(label, "bench.sides.onnx_peers:piper", arguments, python)

    def ours(text: str) -> dict[str, object]:
        return {"bundle": bundle, "text": text, "noise_w": 0}

    def sides(text: str) -> list[Side]:
        with load(bundle, "cpu") as speaker:
            (line,) = speaker.read(text)
        arguments = {"family": "vits", "phonemes": line.phonemes, "noise_scale_w": 0, **files}
        sherpa = Side("sherpa-onnx", "bench.sides.onnx_peers:sherpa", arguments, python)
        return [piper("piper-tts", published, text), sherpa, *native_sides("bench.sides.ours:whole", ours(text))]

    text, rounds = texts.FIVE_SECONDS, 9 if size == "medium" else 5
    rewritten = [
        Side("voxkiln, cpu", "bench.sides.ours:whole", ours(text) | {"target": "cpu"}),
        piper("piper-tts, our file", bundle / "model.onnx", text),
    ]
    yield Benchmark(f"VITS {size}, 5 s", [*sides(text), *rewritten], rounds=rounds, peers=2)
    yield Benchmark(f"VITS {size}, 27 s", sides(texts.THIRTY_SECONDS), peers=2)
    if size == "medium":
        first = native_sides("bench.sides.ours:first_audio", ours(texts.TEN_SECONDS))
        peer = piper("piper-tts", published, texts.TEN_SECONDS, first_only=True)
        yield Benchmark("VITS, first audio", [peer, *first], rounds=rounds)
        wav = setup.out / "said.wav"
        theirs = [python.with_name("piper") if isinstance(python, Path) else "", "-m", published, "-f", wav, text]
        say = [Path(sys.executable).with_name("voxkiln"), "say", bundle, text, "-o", wav]
        commands = [
            Side("piper", COMMAND, {"words": theirs}, python),
            Side("voxkiln say", COMMAND, {"words": say}, fills_a_cache=True),
        ]
        yield Benchmark("VITS, a whole process", commands, rounds=rounds)
