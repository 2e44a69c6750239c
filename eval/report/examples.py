"""Choose the sentences that the report plays, and keep their audio."""

from collections.abc import Sequence
from pathlib import Path

from voxkiln.eval.scores import BASE_VOICE, STARTING_VOICE, Example, Result, SentenceScore
from voxkiln.eval.utterances import SpeechSet, Utterance
from voxkiln.runtime.audio.files import write_audio
from voxkiln.runtime.audio.samples import fault_in

RECORDING = "a recording that the voice did not learn from"
WORST_SHOWN = 6
SAMPLES_SHOWN = 3
# At most this many pairs of voice and language get a sample.
MOST_SAMPLE_GROUPS = 10
# By language, voice and text.
_Examples = dict[tuple[str, str | None, str], Example]


class ExamplePicker:
    def __init__(self, scored: Sequence[tuple[SpeechSet, Result]], out: Path) -> None:
        self._out, self._scored = out, scored
        self._examples: _Examples = {}
        self._short: _Examples = {}
        self._utterances: dict[int, tuple[Utterance, str]] = {}
        for number, (speech_set, result) in enumerate(scored):
            self._add(self._examples, result, speech_set.utterances, result.sentences, f"audio/{number}")
            if result.short_utterances:
                short = speech_set.short_utterances
                self._add(self._short, result, short, result.short_utterances, f"audio/{number}/short")

    def _add(
        self,
        examples: _Examples,
        result: Result,
        utterances: Sequence[Utterance],
        scores: Sequence[SentenceScore],
        folder: str,
    ) -> None:
        for index, (utterance, score) in enumerate(zip(utterances, scores, strict=True)):
            blank = Example(language=result.language, voice=result.voice, utterances={})
            example = examples.setdefault((result.language, result.voice, utterance.text), blank)
            example.utterances.setdefault(result.name, score)
            self._utterances[id(score)] = (utterance, f"{folder}/{index}.wav")

    def misheard_short(self, judged: Sequence[str]) -> list[Example]:
        """The short utterances that were heard worst in the speech of the subjects in `judged`."""

        def error(example: Example) -> float:
            return max((_error_rate(score) for name, score in example.utterances.items() if name in judged), default=0)

        ranked = sorted(filter(error, self._short.values()), key=error, reverse=True)
        return [self._kept(example) for example in ranked[:WORST_SHOWN]]

    def worst(self, baseline: str | None) -> list[Example]:
        """The worst sentences: by errors added to the baseline's, then by errors, then by log-mel distance."""
        # A voice is meant to move away from the one that it began as.
        is_source = baseline not in (BASE_VOICE, STARTING_VOICE)

        def badness(example: Example) -> tuple[float, ...]:
            others = [score for name, score in example.utterances.items() if name != baseline]
            error = max(map(_error_rate, others), default=0.0)
            floor = _error_rate(example.utterances[baseline]) if baseline in example.utterances else 0.0
            return error - floor, error, max((score.log_mel_db or 0 for score in others if is_source), default=0.0)

        ranked = sorted(self._examples.values(), key=badness, reverse=True)
        flawed = [example for example in ranked if any(badness(example)[1:])]
        return [self._kept(example) for example in flawed[:WORST_SHOWN]]

    def samples(self) -> list[Example]:
        groups: dict[tuple[object, ...], list[Example]] = {}
        for example in self._examples.values():
            groups.setdefault((example.language, example.voice, *example.utterances), []).append(example)
        each = SAMPLES_SHOWN if len(groups) <= 2 else 1
        return [self._kept(example) for group in list(groups.values())[:MOST_SAMPLE_GROUPS] for example in group[:each]]

    def beside_recording(self, judged: Sequence[str]) -> Example | None:
        """A recording, then the first judged voice and its baselines saying the same words."""
        spoken = [speech_set for speech_set, _ in self._scored if speech_set.beside_recording]
        if not (first := next((speech_set for speech_set in spoken if speech_set.name in judged), None)):
            return None
        example = Example(language=first.language, voice=first.voice, utterances={})
        versions = [(each.name, each.beside_recording) for each in spoken if each.pairing_key == first.pairing_key]
        recorded = (utterance for each, _ in self._scored if each.target is None for utterance in each.utterances)
        recording = next(
            each for each in recorded if first.beside_recording and each.text == first.beside_recording.text
        )
        for number, (name, utterance) in enumerate([(RECORDING, recording), *versions]):
            assert utterance is not None
            speech = utterance.speech()
            score = example.utterances[name] = SentenceScore(
                text=utterance.text,
                seconds=speech.seconds,
                refusal=utterance.refusal,
                fault=None if utterance.refusal else fault_in(speech.samples),
            )
            self._utterances[id(score)] = (utterance, f"audio/beside-recording/{number}.wav")
        return self._kept(example)

    def _kept(self, example: Example) -> Example:
        for score in example.utterances.values():
            if score.audible and not score.audio:
                utterance, score.audio = self._utterances[id(score)]
                speech, path = utterance.speech(), self._out / score.audio
                if utterance.is_synthetic:
                    speech.save(path)
                else:
                    write_audio(path, speech.samples, speech.sample_rate)
        return example


def _error_rate(score: SentenceScore) -> float:
    if not score.audible:
        return 1.0
    return score.errors.edits / max(1, score.errors.length) if score.errors else 0.0
