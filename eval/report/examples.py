"""Choose the sentences that the report plays, and keep their audio."""

from collections.abc import Sequence
from pathlib import Path

from voxkiln.eval.scores import Example, Result, SentenceScore
from voxkiln.eval.utterances import SpeechSet

WORST_SHOWN = 6
SAMPLES_SHOWN = 3
# With many voices and languages, one sample each of this many.
MOST_SAMPLE_GROUPS = 10


class ExamplePicker:
    def __init__(self, scored: Sequence[tuple[SpeechSet, Result]], out: Path) -> None:
        self._out = out
        self._examples: dict[tuple[str, str | None, str], Example] = {}
        self._utterances = {}
        for number, (speech_set, result) in enumerate(scored):
            for index, (utterance, score) in enumerate(zip(speech_set.utterances, result.sentences, strict=True)):
                blank = Example(language=result.language, voice=result.voice, utterances={})
                example = self._examples.setdefault((result.language, result.voice, utterance.text), blank)
                example.utterances.setdefault(result.name, score)
                self._utterances[id(score)] = (utterance, f"audio/{number}/{index}.wav")

    def worst(self, baseline: str | None) -> list[Example]:
        """Where most was lost against the baseline, then where most was misheard, then the least alike."""

        def badness(example: Example) -> tuple[float, ...]:
            others = [score for name, score in example.utterances.items() if name != baseline]
            error = max(map(_error_rate, others), default=0.0)
            floor = _error_rate(example.utterances[baseline]) if baseline in example.utterances else 0.0
            return error - floor, error, max((score.log_mel_db or 0 for score in others), default=0.0)

        ranked = sorted(self._examples.values(), key=badness, reverse=True)
        flawed = [example for example in ranked if any(badness(example)[1:])]
        return [self._kept(example) for example in flawed[:WORST_SHOWN]]

    def samples(self) -> list[Example]:
        groups: dict[tuple[object, ...], list[Example]] = {}
        for example in self._examples.values():
            groups.setdefault((example.language, example.voice, *example.utterances), []).append(example)
        each = SAMPLES_SHOWN if len(groups) <= 2 else 1
        return [self._kept(example) for group in list(groups.values())[:MOST_SAMPLE_GROUPS] for example in group[:each]]

    def _kept(self, example: Example) -> Example:
        for score in example.utterances.values():
            if score.audible and not score.audio:
                utterance, score.audio = self._utterances[id(score)]
                utterance.speech().save(self._out / score.audio)
        return example


def _error_rate(score: SentenceScore) -> float:
    if not score.audible:
        return 1.0
    return score.errors.edits / max(1, score.errors.length) if score.errors else 0.0
