"""The report's figures as tables of text, for the page and the model card alike."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from voxkiln.eval.scores import ERROR_RATES, Comparison, Cost, Result, Scores

T = TypeVar("T")
Column = tuple[str, Callable[[T], float | str | None], str]


@dataclass(frozen=True)
class Table:
    title: str
    note: str
    # The first `labels` columns are words, and the rest figures.
    labels: int
    header: list[str]
    rows: list[list[str]]

    @property
    def better(self) -> list[str]:
        """For each column, which direction is better."""
        return [_BETTER.get(heading, "") for heading in self.header]


_BETTER = {
    **dict.fromkeys(("WER", "CER", "Short CER", "Size", "Load", "First audio"), "lower is better"),
    **dict.fromkeys(("RTF warm", "RTF cold", "Peak memory"), "lower is better"),
    **dict.fromkeys(("UTMOS", "DNSMOS", "DNSMOS P.808", "Distill-MOS", "Speaker similarity"), "higher is better"),
    "Share of own": "higher is better",
    "Log-mel distance": "lower is closer",
    **dict.fromkeys(("Pitch", "Periodicity"), "nearer the speaker's is better"),
}
_QUALITY: list[Column[Result]] = [
    ("Sentences", lambda result: len(result.sentences), "{:d}"),
    ("Intelligible", lambda result: {True: "yes", False: "no", None: None}[result.intelligible], "{}"),
    ("WER", lambda result: result.wer, "{:.1%}"),
    ("CER", lambda result: result.cer, "{:.1%}"),
    ("Short CER", lambda result: result.short_cer, "{:.1%}"),
    ("UTMOS", lambda result: result.utmos, "{:.2f}"),
    ("DNSMOS", lambda result: result.dnsmos, "{:.2f}"),
    ("DNSMOS P.808", lambda result: result.dnsmos_p808, "{:.2f}"),
    ("Distill-MOS", lambda result: result.distill_mos, "{:.2f}"),
]
_LIKENESS: list[Column[Result]] = [
    ("Log-mel distance", lambda result: result.log_mel_db, "{:.2f} dB"),
    ("Share of own", lambda result: result.likeness.share if result.likeness else None, "{:.0%}"),
    ("Speaker similarity", lambda result: result.speaker_similarity, "{:.2f}"),
    ("Pitch", lambda result: result.pitch_hz, "{:.0f} Hz"),
    ("Periodicity", lambda result: result.periodicity, "{:.2f}"),
]
_COMPARISON: list[Column[Comparison]] = [
    ("Sentences", lambda entry: entry.sentences, "{:d}"),
    ("Difference", lambda entry: _change(entry, entry.difference), "{}"),
    ("From", lambda entry: _change(entry, entry.low), "{}"),
    ("To", lambda entry: _change(entry, entry.high), "{}"),
]
_COST: list[Column[Cost]] = [
    ("Size", lambda cost: cost.bytes / 1e6, "{:.1f} MB"),
    ("Load", lambda cost: cost.load_seconds, "{:.2f} s"),
    ("First audio", lambda cost: cost.first_audio_seconds, "{:.2f} s"),
    ("RTF warm", lambda cost: cost.real_time_factor, "{:.3f}"),
    ("RTF cold", lambda cost: cost.cold_real_time_factor, "{:.2f}"),
    ("Peak memory", lambda cost: cost.peak_memory_bytes and cost.peak_memory_bytes / 1e6, "{:.0f} MB"),
]


def tables(scores: Scores) -> list[Table]:
    languages = list(dict.fromkeys(result.language for result in scores.results))
    results = sorted(scores.results, key=lambda result: (languages.index(result.language), result.voice or ""))
    voiced = any(result.voice for result in results)
    labels = ["Language", *["Voice"] * voiced, "Subject"]
    named = [([result.language, *[result.voice or "default"] * voiced, result.name], result) for result in results]
    # Costs come from each subject's first set, since only that set includes a cold start.
    first = {result.name: result for result in reversed(scores.results)}
    costs = [([f"{r.name}: {r.label} on {r.target}"], r.cost) for r in reversed(first.values()) if r.cost]
    compared = [
        ([entry.language, f"{entry.name} less {entry.baseline}", entry.measure], entry) for entry in scores.comparisons
    ]
    candidates = [
        _table(
            "Accuracy and naturalness",
            "WER and CER pool the edits of all sentences. Short CER is the mean over a dozen words and headings.",
            labels,
            named,
            _QUALITY,
        ),
        _table(
            "Against the baseline",
            "On the same sentences and noise, with the 95% interval. Error rates are in points, and lower is better. "
            "For the other measures, higher is.",
            ["Language", "Subjects", "Measure"],
            compared,
            _COMPARISON,
        ),
        _table(
            "Likeness",
            "Distance is to the baseline, after time warping: an export should stay close, and a trained voice should "
            "move away. Similarity is to the recordings, and the share is of what the speaker's own other "
            "recordings score.",
            labels,
            named,
            _LIKENESS,
        ),
        _table(
            "Cost", "RTF is seconds of work per second of speech. Cold includes loading.", ["Subject"], costs, _COST
        ),
    ]
    return [table for table in candidates if table.rows]


def _change(entry: Comparison, value: float | None) -> str | None:
    if value is None:
        return None
    return f"{100 * value:+.1f}" if entry.measure in ERROR_RATES else f"{value:+.3f}"


def _table(
    title: str, note: str, labels: list[str], entries: Sequence[tuple[list[str], T]], columns: list[Column[T]]
) -> Table:
    """A column with nothing in it is left out. The report says why, below the tables."""
    shown = [column for column in columns if any(column[1](entry) is not None for _, entry in entries)]
    rows = [
        [*names, *("–" if (value := read(entry)) is None else form.format(value) for _, read, form in shown)]
        for names, entry in entries
    ]
    return Table(title, note, len(labels), [*labels, *(heading for heading, _, _ in shown)], rows if shown else [])
