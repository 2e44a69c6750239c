"""Everything that `check` found in a corpus, as JSON, as lines for a terminal and as a page."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from importlib import resources
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from voxkiln.eval.report.media import sound_url
from voxkiln.runtime.audio.files import seconds_in
from voxkiln.runtime.console import counted
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.storage import replacing
from voxkiln.train.corpus.findings import RARE_BELOW, Coverage, Finding, Measured
from voxkiln.train.corpus.metadata import Corpus, Rejection

SHOWN_OF_A_KIND = 5
MOST_POINTS = 3000
MOST_ROWS_ON_THE_PAGE = 500
MOST_SOUNDS_HELD, LONGEST_SOUND_HELD = 100, 30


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

    def write_page(self, path: Path) -> None:
        doubtful = {finding.line for finding in self.findings}
        flagged = [clip for clip in self.clips if clip.clip.row.line in doubtful][:MOST_POINTS]
        plain = [clip for clip in self.clips if clip.clip.row.line not in doubtful]
        environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
        environment.filters["visible"] = visible
        template = environment.from_string((resources.files(__package__) / "survey.html").read_text("utf-8"))
        page = template.render(
            survey=self,
            most_rows=MOST_ROWS_ON_THE_PAGE,
            rows={row.line: row for row in self.corpus.rows},
            sounds=self._sounds(),
            points={"plain": plain[:: len(plain) // MOST_POINTS + 1], "doubtful": flagged},
            lengths=_histogram([clip.seconds for clip in self.clips]),
            levels=_histogram([clip.level_db for clip in self.clips]),
        )
        with replacing(path) as scratch:
            scratch.write_text(page, encoding="utf-8", errors="replace", newline="\n")

    def _sounds(self) -> dict[int, str]:
        """Audio URLs by line. The first clips are embedded, to play in any browser, and the rest are links."""
        groups = [
            [entry.line for entry in self.rejected],
            *([f.line for f in group] for group in self.by_kind.values()),
        ]
        shown = chain(*zip_longest(*(group[:MOST_ROWS_ON_THE_PAGE] for group in groups), fillvalue=0))
        files = {row.line: row.audio for row in self.corpus.rows}
        sounds: dict[int, str] = {}
        for line in filter(files.__contains__, dict.fromkeys(shown)):
            with suppress(InputError):
                held = len(sounds) < MOST_SOUNDS_HELD and seconds_in(files[line]) < LONGEST_SOUND_HELD
                sounds[line] = sound_url(files[line]) if held else files[line].resolve().as_uri()
        return sounds


def visible(symbol: str) -> str:
    """A combining mark gets a dotted circle to sit on."""
    return f"◌{symbol}" if unicodedata.category(symbol) == "Mn" else symbol


def _some(lines: Sequence[str]) -> Iterator[str]:
    yield from lines[:SHOWN_OF_A_KIND]
    if len(lines) > SHOWN_OF_A_KIND:
        yield f"  and {len(lines) - SHOWN_OF_A_KIND} more like it"


def _histogram(values: Sequence[float]) -> dict[str, Any]:
    """A histogram over a range that the four ticks divide into whole numbers."""
    low = int(np.floor(min(values, default=0)))
    high = low + 4 * max(1, int(np.ceil((max(values, default=0) - low) / 4)))
    return {"low": low, "high": high, "counts": np.histogram(values, 24, (low, high))[0].tolist()}
