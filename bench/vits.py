"""A medium VITS voice against piper-tts with the published file."""

from collections.abc import Iterator

from bench import texts
from bench.benchmark import Benchmark, Side
from bench.setup import Setup
from voxkiln.runtime import hub
from voxkiln.runtime.bundle.manifest import Bundle

VOICE = "en_US-ljspeech-medium"


def benchmarks(setup: Setup) -> Iterator[Benchmark]:
    bundle, python = setup.bundle("vits", "vits", f"source={VOICE}"), setup.peer("bench")
    origin = Bundle.open(bundle).manifest.source
    snapshot = hub.download(origin["repo"], ["voices.json"], revision=origin["revision"], cure="Build it again.")
    published = next(snapshot.folder.rglob(f"{VOICE}.onnx"))

    # Without noise in the durations, every run of every side is equally long.
    def piper(label: str, model: object, text: str, **more: object) -> Side:
        arguments = {"model": model, "text": text, "noise_w_scale": 0, **more}
        return Side(label, "bench.sides.onnx_peers:piper", arguments, python)

    def ours(work: str, text: str) -> Side:
        return Side("voxkiln", f"bench.sides.ours:{work}", {"bundle": bundle, "text": text, "noise_w": 0})

    for title, text in (("VITS, sentence", texts.FIVE_SECONDS), ("VITS, ten times", f"{texts.FIVE_SECONDS} " * 10)):
        sides = [piper("piper-tts", published, text), ours("whole", text)]
        yield Benchmark(title, [*sides, piper("piper-tts, our file", bundle / "model.onnx", text)], rounds=9)
    sides = [piper("piper-tts", published, texts.TEN_SECONDS, first_only=True), ours("first_audio", texts.TEN_SECONDS)]
    yield Benchmark("VITS, first audio", sides, rounds=9)
