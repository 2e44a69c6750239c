"""Everything that `check` found in a corpus, as JSON, as lines for a terminal and as a page."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from voxkiln.runtime.console import counted
from voxkiln.train.corpus.findings import RARE_BELOW, Coverage, Finding, Measured
from voxkiln.train.corpus.metadata import PAGE_SOUNDS, Corpus, Rejection
from voxkiln.train.review.entries import Doubt, Entry, entries_of, in_review_order
from voxkiln.train.review.page import Page, visible
from voxkiln.train.review.sounds import playable_copies

SHOWN_OF_A_KIND = 5
MOST_POINTS = 3000
MOST_ROWS_ON_THE_PAGE, MOST_NOTES_ON_THE_PAGE = 1000, 20


@dataclass(frozen=True)
class Survey:
    corpus: Corpus
    clips: list[Measured]
    rejected: list[Rejection]
    findings: list[Finding]
    coverage: Coverage | None
    # What was not checked, and why.
    not_checked: dict[str, str]
    # Why a build would stop on this corpus, if it would.
    stops: str | None
    # What Whisper heard, by line.
    heard: dict[int, str] = field(default_factory=dict)

    @property
    def headline(self) -> str:
        minutes = sum(clip.seconds for clip in self.clips) / 60
        doubtful = len({finding.line for finding in self.findings})
        return f"{len(self.clips)} accepted ({minutes:.1f} minutes), {len(self.rejected)} rejected, {doubtful} doubtful"

    @property
    def by_kind(self) -> dict[str, list[Finding]]:
        kinds = defaultdict(list)
        for finding in sorted(self.findings, key=lambda finding: (finding.kind, finding.line)):
            kinds[finding.kind].append(finding)
        return kinds

    @property
    def speakers(self) -> dict[str, list[float]]:
        """The lengths of each speaker's clips, in seconds."""
        lengths = defaultdict(list)
        for clip in self.clips:
            if clip.clip.row.speaker:
                lengths[clip.clip.row.speaker].append(clip.seconds)
        return dict(sorted(lengths.items()))

    @property
    def unlisted(self) -> list[str]:
        return [f"{path.parent.name}/{path.name}" for path in self.corpus.unlisted]

    def as_json(self) -> dict[str, Any]:
        rows = ((clip.clip.row, round(clip.seconds, 3)) for clip in self.clips)
        return {
            "accepted": [{"id": r.id, "text": r.text, "speaker": r.speaker, "seconds": length} for r, length in rows],
            "rejected": [asdict(rejection) for rejection in self.rejected],
            "findings": [asdict(finding) for group in self.by_kind.values() for finding in group],
            "coverage": asdict(self.coverage) if self.coverage else None,
            "unlisted": self.unlisted,
            "notes": self.corpus.notes,
            "not_checked": self.not_checked,
            "stops": self.stops,
        }

    def lines(self) -> Iterator[str]:
        yield from _some(self.corpus.notes)
        yield from (f"rejected {rejection}" for rejection in self.rejected)
        for kind, group in self.by_kind.items():
            yield from _some([f"{kind}: line {finding.line} ({finding.id}): {finding.detail}" for finding in group])
        yield from _some([f"no line names {name}" for name in self.unlisted])
        yield from _some([f"speaker {name}: {counted(len(clips), 'clip')}" for name, clips in self.speakers.items()])
        if self.coverage and self.coverage.missing:
            yield f"symbols that no clip has: {' '.join(map(visible, self.coverage.missing))}"
        if self.coverage and self.coverage.rare:
            yield f"symbols heard fewer than {RARE_BELOW} times: {' '.join(map(visible, self.coverage.rare))}"
        yield from (f"{what} not checked: {why}" for what, why in self.not_checked.items())
        yield self.headline
        if self.stops:
            yield f"A build would stop. {self.stops}"

    def entries(self) -> list[Entry]:
        """Every row in the file's order, with what was found in it."""
        seconds = {clip.clip.row.line: clip.seconds for clip in self.clips}
        reasons = {rejection.line: rejection.reason for rejection in self.rejected}
        doubts = defaultdict(list)
        for finding in self.findings:
            doubts[finding.line].append(Doubt(finding.kind, finding.detail))
        return [
            replace(
                entry,
                seconds=seconds.get(line := entry.line or 0),
                heard=self.heard.get(line),
                doubts=tuple(doubts[line]),
                rejected=reasons.get(line),
            )
            for entry in entries_of(self.corpus)
        ]

    def write_page(self, path: Path, language: str | None) -> None:
        """Write the page, with a copy of each recording that it plays in a folder beside it."""
        ordered, shown, more = in_review_order(self.entries()), [], {}
        for status in ("doubtful", "rejected"):
            group = [entry for entry in ordered if entry.status == status]
            shown += group[:MOST_ROWS_ON_THE_PAGE]
            more[status] = len(group[MOST_ROWS_ON_THE_PAGE:])
        copies = playable_copies((entry.audio for entry in shown if entry.audio), path.parent / PAGE_SOUNDS)
        urls: dict[str | None, str] = {audio: f"{PAGE_SOUNDS}/{copy.name}" for audio, copy in copies.items()}
        notes = [f"{self.corpus.metadata.name}: {note}" for note in self.corpus.notes[:MOST_NOTES_ON_THE_PAGE]]
        notes += (f"{what.capitalize()} not checked: {why}" for what, why in self.not_checked.items())
        Page(
            "check",
            self.corpus.metadata.absolute().parent,
            self.headline,
            shown,
            lambda entry: urls.get(entry.audio),
            language,
            notes,
            self.stops,
            more,
            self._figures(),
        ).write(path)

    def _figures(self) -> dict[str, Any]:
        doubtful = {finding.line for finding in self.findings}
        flagged = [clip for clip in self.clips if clip.clip.row.line in doubtful][:MOST_POINTS]
        plain = [clip for clip in self.clips if clip.clip.row.line not in doubtful]
        return {
            "clips": self.clips,
            "points": {"plain": plain[:: len(plain) // MOST_POINTS + 1], "flagged": flagged},
            "lengths": _histogram([clip.seconds for clip in self.clips]),
            "levels": _histogram([clip.level_db for clip in self.clips]),
            "coverage": self.coverage,
            "speakers": self.speakers,
            "unlisted": self.unlisted,
        }


def _some(lines: Sequence[str]) -> Iterator[str]:
    yield from lines[:SHOWN_OF_A_KIND]
    if len(lines) > SHOWN_OF_A_KIND:
        yield f"  and {len(lines) - SHOWN_OF_A_KIND} more like it"


def _histogram(values: Sequence[float]) -> dict[str, Any]:
    """A histogram over a range that the four ticks divide into whole numbers."""
    low = int(np.floor(min(values, default=0)))
    high = low + 4 * max(1, int(np.ceil((max(values, default=0) - low) / 4)))
    return {"low": low, "high": high, "counts": np.histogram(values, 24, (low, high))[0].tolist()}
