"""Choose the sentences that the report plays, and keep their audio."""

from collections.abc import Sequence
from pathlib import Path

from voxkiln.eval.scores import Exhibit, Result, SentenceScore
from voxkiln.eval.takes import Performance

WORST_SHOWN = 6
SAMPLES_SHOWN = 3
# With many voices and languages, one sample each of this many.
MOST_SAMPLE_GROUPS = 10


class Gallery:
    def __init__(self, scored: Sequence[tuple[Performance, Result]], out: Path) -> None:
        self._out = out
        self._exhibits: dict[tuple[str, str | None, str], Exhibit] = {}
        self._takes = {}
        for number, (performance, result) in enumerate(scored):
            for index, (take, score) in enumerate(zip(performance.takes, result.sentences, strict=True)):
                blank = Exhibit(language=result.language, voice=result.voice, takes={})
                exhibit = self._exhibits.setdefault((result.language, result.voice, take.text), blank)
                exhibit.takes.setdefault(result.name, score)
                self._takes[id(score)] = (take, f"audio/{number}/{index}.wav")

    def worst(self, baseline: str | None) -> list[Exhibit]:
        """Where most was lost against the baseline, then where most was misheard, then the least alike."""

        def badness(exhibit: Exhibit) -> tuple[float, ...]:
            others = [score for name, score in exhibit.takes.items() if name != baseline]
            error = max(map(_error_rate, others), default=0.0)
            floor = _error_rate(exhibit.takes[baseline]) if baseline in exhibit.takes else 0.0
            return error - floor, error, max((score.log_mel_db or 0 for score in others), default=0.0)

        ranked = sorted(self._exhibits.values(), key=badness, reverse=True)
        flawed = [exhibit for exhibit in ranked if any(badness(exhibit)[1:])]
        return [self._kept(exhibit) for exhibit in flawed[:WORST_SHOWN]]

    def samples(self) -> list[Exhibit]:
        groups: dict[tuple[object, ...], list[Exhibit]] = {}
        for exhibit in self._exhibits.values():
            groups.setdefault((exhibit.language, exhibit.voice, *exhibit.takes), []).append(exhibit)
        each = SAMPLES_SHOWN if len(groups) <= 2 else 1
        return [self._kept(exhibit) for group in list(groups.values())[:MOST_SAMPLE_GROUPS] for exhibit in group[:each]]

    def _kept(self, exhibit: Exhibit) -> Exhibit:
        for score in exhibit.takes.values():
            if score.audible and not score.audio:
                take, score.audio = self._takes[id(score)]
                take.speech().save(self._out / score.audio)
        return exhibit


def _error_rate(score: SentenceScore) -> float:
    if not score.audible:
        return 1.0
    return score.errors.edits / max(1, score.errors.length) if score.errors else 0.0
