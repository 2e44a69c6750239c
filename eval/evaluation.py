"""Score each subject's takes, and gate on what no working voice does."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from voxkiln.eval.options import EvalOptions
from voxkiln.eval.recogniser import Whisper
from voxkiln.eval.scores import Result, Scores, SentenceScore
from voxkiln.eval.subjects import Performance, Subject
from voxkiln.eval.voicing import LARGEST_BUZZ, frame_buzz, voicing
from voxkiln.runtime.audio import Audio, fault_in
from voxkiln.runtime.checks import Check, write_checks
from voxkiln.runtime.console import note, progress, warn

TAKES_KEPT_AS_AUDIO = 40


def evaluate(subjects: Sequence[Subject], options: EvalOptions, out: Path, *, against_baseline: bool = False) -> Scores:
    """Write scores, checks and audio into `out`. With `against_baseline`, the second subject is the first's."""
    scorer = _Scorer(options, out)
    results = []
    for index, subject in enumerate(subjects):
        with subject.perform() as performance:
            results.append(scorer.score(subject.name, performance, f"audio/{index}"))
        note(f"  {_summary(results[-1])}")
    scores = Scores(results=results, recogniser=scorer.recogniser_used)
    scores.save(out)
    write_checks(out, _gates(results, against_baseline))
    return scores


class _Scorer:
    def __init__(self, options: EvalOptions, out: Path) -> None:
        self._options = options
        self._out = out
        self.recogniser_used: str | None = None

    @cached_property
    def _whisper(self) -> Whisper | None:
        return None if self._options.whisper is None else Whisper(self._options.whisper)

    def score(self, name: str, performance: Performance, audio_folder: str) -> Result:
        from voxkiln.eval.accuracy import character_errors, pooled_rate, word_errors

        language = performance.language
        obstacle = self._why_not_recognised(performance)
        whisper = None if obstacle else self._whisper
        sentences, words, characters, voiced, buzzes, seconds_to_make = [], [], [], [], [], 0.0
        for index, take in enumerate(progress(performance.takes, f"scoring {name}", performance.count)):
            speech = take.speech
            score = SentenceScore(text=take.text, seconds=speech.seconds, fault=fault_in(speech.samples))
            sentences.append(score)
            seconds_to_make += take.seconds_to_make or 0
            if whisper:
                # Whisper invents words for silence, so a faulty take counts as nothing heard.
                score.heard = "" if score.fault else whisper.transcribe(speech, language)
                words.append(word_errors(take.text, score.heard, language))
                characters.append(character_errors(take.text, score.heard, language))
                score.wer, score.cer = pooled_rate(words[-1:]), pooled_rate(characters[-1:])
                self.recogniser_used = whisper.description
            if score.fault:
                continue
            voiced.append(voicing(speech.samples, speech.sample_rate))
            if performance.hop_length:
                buzzes.append(frame_buzz(speech.samples, performance.hop_length))
            if index < TAKES_KEPT_AS_AUDIO:
                score.audio = f"{audio_folder}/{index}.wav"
                speech.save(self._out / score.audio)
        seconds = sum(score.seconds for score in sentences)
        return Result(
            name=name,
            label=performance.label,
            language=language,
            voice=performance.voice,
            target=performance.target,
            wer=pooled_rate(words),
            cer=pooled_rate(characters),
            real_time_factor=seconds_to_make / seconds if seconds_to_make and seconds else None,
            pitch_hz=_median([frames.hertz for frames in voiced]),
            periodicity=_median([frames.periodicity for frames in voiced]),
            frame_buzz=float(np.mean(buzzes)) if buzzes else None,
            not_measured={"UTMOS": "voxkiln has no UTMOS scorer"} | ({"WER and CER": obstacle} if obstacle else {}),
            sentences=sentences,
        )

    def _why_not_recognised(self, performance: Performance) -> str | None:
        if performance.stand_in:
            return "a stand-in has random weights and says no words"
        if performance.count == 0:
            return f"there are no built-in sentences in {performance.language}; give eval.sentences=FILE"
        if self._whisper is None:
            return "eval.whisper is null"
        if not self._whisper.knows(performance.language):
            return f"{self._whisper.name} does not know {performance.language}"
        return None


def _gates(results: Sequence[Result], against_baseline: bool) -> Iterator[Check]:
    for result in results:
        # Recordings are the user's own, and `voxkiln check` is where they are judged.
        if result.target and result.sentences:
            faults = (f"{score.fault} for {score.text!r}" for score in result.sentences if score.fault)
            yield Check.without_faults(f"{result.name} is audible", result.target, faults, "no take is silent")
    first = results[0]
    if first.frame_buzz is None:
        return
    # Every voice buzzes early in training from scratch. Only one that began without a buzz has failed.
    if against_baseline and (results[1].frame_buzz or 0) <= LARGEST_BUZZ:
        what = "share of energy locked to the frame rate"
        yield Check.at_most("frame-rate buzz", first.target, first.frame_buzz, LARGEST_BUZZ, what)
    elif first.frame_buzz > LARGEST_BUZZ:
        warn(f"{first.name} buzzes at its frame rate, as a decoder does until it has trained for long enough")


def _median(parts: Sequence[Audio]) -> float | None:
    return float(np.median(np.concatenate(parts))) if any(map(len, parts)) else None


def _summary(result: Result) -> str:
    rates = [f"{name} {rate:.1%}" for name, rate in (("WER", result.wer), ("CER", result.cer)) if rate is not None]
    figures = rates or [f"WER and CER not measured ({result.not_measured.get('WER and CER', 'no words')})"]
    if result.real_time_factor is not None:
        figures.append(f"real-time factor {result.real_time_factor:.2f}")
    return f"{result.name}, {len(result.sentences)} sentences: {', '.join(figures)}"
