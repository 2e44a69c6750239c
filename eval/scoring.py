"""Score one performance, sentence by sentence."""

import statistics
from collections.abc import Iterable

from voxkiln.eval.accuracy import character_errors, differences, pooled_rate, word_errors
from voxkiln.eval.panel import Panel
from voxkiln.eval.scores import Result, SentenceScore
from voxkiln.eval.takes import Performance, Take
from voxkiln.eval.voicing import frame_buzz
from voxkiln.runtime import Speech
from voxkiln.runtime.audio import fault_in
from voxkiln.runtime.console import progress
from voxkiln.runtime.pitch import PitchTrack, summarise_pitch, track_pitch

ACCURACY = "WER and CER"


def score_performance(performance: Performance, panel: Panel) -> Result:
    judge = _Judge(performance, panel)
    label = f"scoring {performance.name} in {performance.language}"
    sentences = [judge.score(take) for take in progress(performance.takes, label, len(performance.takes))]
    pitch = summarise_pitch(judge.pitches)
    return Result(
        **performance.model_dump(include={"name", "label", "language", "voice", "target", "cost"}),
        wer=pooled_rate(score.words for score in sentences),
        cer=pooled_rate(score.characters for score in sentences),
        utmos=mean(score.utmos for score in sentences),
        dnsmos=mean(score.dnsmos for score in sentences),
        dnsmos_p808=mean(score.dnsmos_p808 for score in sentences),
        distill_mos=mean(score.distill_mos for score in sentences),
        pitch_hz=pitch.hertz if pitch else None,
        periodicity=pitch.periodicity if pitch else None,
        frame_buzz=mean(judge.buzzes),
        not_measured=judge.not_measured,
        sentences=sentences,
    )


def mean(values: Iterable[float | None]) -> float | None:
    measured = [value for value in values if value is not None]
    return statistics.fmean(measured) if measured else None


class _Judge:
    def __init__(self, performance: Performance, panel: Panel) -> None:
        self._performance, self._panel = performance, panel
        obstacle = None
        if performance.stand_in:
            obstacle = "a stand-in has random weights and says no words"
        elif not performance.takes:
            obstacle = f"there are no built-in sentences in {performance.language}; give eval.sentences=FILE"
        self._whisper = obstacle or panel.recogniser_for(performance.language)
        self._utmos, self._dnsmos = obstacle or panel.utmos, obstacle or panel.dnsmos
        self._distill = obstacle or panel.distill_mos
        scorers = {ACCURACY: self._whisper, "UTMOS": self._utmos, "DNSMOS": self._dnsmos, "Distill-MOS": self._distill}
        self.not_measured = {measure: why for measure, why in scorers.items() if isinstance(why, str)}
        self.pitches: list[PitchTrack] = []
        self.buzzes: list[float] = []

    def score(self, take: Take) -> SentenceScore:
        speech = take.speech()
        score = SentenceScore(text=take.text, seconds=speech.seconds, refusal=take.refusal)
        score.fault = None if take.refusal else fault_in(speech.samples)
        if take.text:
            self._recognise(speech, score)
        if score.audible:
            self._rate(speech, score)
            self.pitches.append(track_pitch(speech.samples, speech.sample_rate))
            if hop_length := self._performance.hop_length:
                self.buzzes.append(frame_buzz(speech.samples, hop_length))
        return score

    def _recognise(self, speech: Speech, score: SentenceScore) -> None:
        whisper, language = self._whisper, self._performance.language
        if isinstance(whisper, str):
            return
        score.heard = self._panel.heard(whisper, speech, language)
        texts = (score.text, score.heard, language)
        score.words, score.characters = word_errors(*texts), character_errors(*texts)
        score.differences = differences(*texts)

    def _rate(self, speech: Speech, score: SentenceScore) -> None:
        utmos, dnsmos, cached = self._utmos, self._dnsmos, self._panel.cached
        if not isinstance(utmos, str):
            score.utmos = cached("UTMOS", utmos.description, speech, lambda: utmos.score(speech))
        if not isinstance(dnsmos, str):
            score.dnsmos, score.dnsmos_p808 = cached("DNSMOS", dnsmos.description, speech, lambda: dnsmos.score(speech))
        if (distill := self._distill) and not isinstance(distill, str):
            score.distill_mos = cached("Distill-MOS", distill.description, speech, lambda: distill.score(speech))
