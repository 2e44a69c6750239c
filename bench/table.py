"""Timings as a Markdown table."""

from collections.abc import Iterator, Sequence

from bench.benchmark import Benchmark, Timing

HEADER = (
    "| Work | Threads | Side | Median, s | Range, s | Speed | Peak memory, MB | Done |\n"
    "|---|--:|---|--:|--:|--:|--:|---|"
)


def lines(benchmark: Benchmark, threads: int, timings: Sequence[Timing]) -> Iterator[str]:
    """Speed is the fastest peer's median over this side's."""
    peers = [timing.median for timing in timings[: benchmark.peers] if not timing.absent]
    for timing in timings:
        if timing.absent:
            figures = ["–"] * 4 + [f"not run: {timing.absent}"]
        else:
            figures = [
                f"{timing.median:.3f}",
                f"{min(timing.seconds):.3f}–{max(timing.seconds):.3f}",
                f"{min(peers) / timing.median:.2f}x" if peers else "–",
                f"{timing.peak_bytes / 1e6:.0f}",
                "" if timing.amount is None else f"{timing.amount:.3g} {benchmark.unit}",
            ]
        yield f"| {' | '.join([benchmark.title, str(threads), timing.label, *figures])} |"
