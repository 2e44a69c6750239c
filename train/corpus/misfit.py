"""Find transcripts that are shifted or shuffled against their recordings. A longer text takes longer to say."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from voxkiln.train.corpus.metadata import Row

FEWEST_ROWS, FEWEST_FOR_SHUFFLE, FURTHEST_SHIFT = 8, 16, 3
# In log speaking rate: how far correct rows usually are from their speaker's median, and what counts as far.
USUAL_SPREAD, FAR = 0.1, np.log(1.25)
# If the log lengths vary less than this, they cannot reveal a shift.
LEAST_VARIATION = 0.2
# The log likelihood ratio that a shift needs, on top of the log of the number of rows where it could begin.
LEAST_EVIDENCE = 7.0
# Undoing a real shift leaves at most this share of the variance in those rows' speaking rates.
MOST_VARIANCE_LEFT = 0.7
MISFIT_CURE = "Listen to a few clips, and mend the rows. If the rows are right, add audio.check_fit=false."

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Misfit:
    rows: list[Row]
    detail: str

    def __str__(self) -> str:
        return f"on lines {self.rows[0].line} to {self.rows[-1].line}, {self.detail}"


def find_misfit(clips: Sequence[tuple[Row, float]]) -> Misfit | None:
    """`clips` holds each row in the file's order, with its recording's length in seconds."""
    if len(clips) < FEWEST_ROWS:
        return None
    rows = [row for row, _ in clips]
    texts, audio = np.log([_letters(row.text) for row in rows]), np.log([seconds for _, seconds in clips])
    if min(texts.std(), audio.std()) < LEAST_VARIATION:
        return None
    as_listed = np.abs(_rates(rows, texts, audio))
    for shift in (sign * size for size in range(1, FURTHEST_SHIFT + 1) for sign in (1, -1)):
        if run := _shifted_run(rows, texts, audio, shift):
            where = f"{abs(shift)} {'row' if abs(shift) == 1 else 'rows'} {'below' if shift > 0 else 'above'}"
            return Misfit(rows[run], f"each text fits the length of the recording {where}, and not of its own")
    if len(rows) >= FEWEST_FOR_SHUFFLE and np.median(as_listed) > FAR and np.corrcoef(texts, audio)[0, 1] < 0.5:
        far = [row for row, stray in zip(rows, as_listed, strict=True) if stray > FAR]
        return Misfit(far, "most texts are much too long or too short for their recordings")
    return None


def _letters(text: str) -> int:
    """A text's length, with allowances for digits and for the quiet at a clip's edges."""
    return len(text) + 4 * sum(map(str.isdigit, text)) + 3


def _rates(rows: Sequence[Row], texts: Floats, audio: Floats) -> Floats:
    """How far each row's speaking rate is from its speaker's median."""
    by_speaker, rates = defaultdict(list), texts - audio
    for index, row in enumerate(rows):
        by_speaker[row.speaker].append(index)
    for indices in by_speaker.values():
        rates[indices] -= np.median(rates[indices])
    return rates


def _shifted_run(rows: Sequence[Row], texts: Floats, audio: Floats, shift: int) -> slice | None:
    """The stretch of rows that this shift explains best, if it beats both the listed order and chance."""
    listed, shifted = _rates(rows, texts, audio), _rates(rows, texts, np.roll(audio, -shift))
    by_chance, needed = np.hypot(texts.std(), audio.std()), LEAST_EVIDENCE + np.log(len(rows))

    def evidence(rates: Floats) -> Floats:
        # Two Laplace densities, with room for one odd clip in twenty.
        ratio = by_chance / USUAL_SPREAD * np.exp(np.abs(rates) / by_chance - np.abs(rates) / USUAL_SPREAD)
        return np.asarray(np.log(0.05 + 0.95 * ratio))

    for_shift = evidence(shifted)
    gains = for_shift - evidence(listed)
    while True:
        totals = np.concatenate([[0], np.cumsum(gains)])
        end = int((totals - np.minimum.accumulate(totals)).argmax())
        run = slice(int(totals[: end + 1].argmin()), end)
        if gains[run].sum() <= needed:
            return None
        # Rows that are alike, such as digits or weekdays, share a rate of their own and fit each other's recordings.
        # There a shift can come nearer to the speaker's median by luck, but it does not make the rates more even.
        evener = _spread(shifted[run]) ** 2 < MOST_VARIANCE_LEFT * _spread(listed[run]) ** 2
        if evener and end - run.start >= FEWEST_ROWS and for_shift[run].sum() > needed:
            return run
        gains[run] = np.minimum(gains[run], 0)


def _spread(rates: Floats) -> float:
    """The mean absolute deviation from the median."""
    return float(np.abs(rates - np.median(rates)).mean())
