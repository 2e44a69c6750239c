"""Score one set of speech, sentence by sentence."""

import statistics
from collections.abc import Iterable

from voxkiln.eval.acoustics.pitch import PitchTrack, summarise_pitch, track_pitch
from voxkiln.eval.scorers.suite import Scorers
from voxkiln.eval.scores import Result, SentenceScore
from voxkiln.eval.side_by_side import side_by_side
from voxkiln.eval.text.accuracy import character_errors, differences, pooled_rate, word_errors
from voxkiln.eval.utterances import SpeechSet, Utterance
from voxkiln.runtime import Speech
from voxkiln.runtime.audio.samples import fault_in
from voxkiln.runtime.console import progress

ACCURACY = "WER and CER"


def score_set(speech_set: SpeechSet, scorers: Scorers) -> Result:
    scorer = _SetScorer(speech_set, scorers)
    label = f"scoring {speech_set.name} in {speech_set.language}"
    listened = side_by_side(scorer.listen, speech_set.utterances)
    clips = list(progress(listened, label, len(speech_set.utterances)))
    sentences = [with_errors(score, speech_set.language) for score, _ in clips]
    pitch = summarise_pitch([track for _, track in clips if track])
    return Result(
        **speech_set.model_dump(include={"name", "label", "language", "voice", "target", "cost"}),
        wer=pooled_rate(score.words for score in sentences),
        cer=pooled_rate(score.characters for score in sentences),
        utmos=mean(score.utmos for score in sentences),
        dnsmos=mean(score.dnsmos for score in sentences),
        dnsmos_p808=mean(score.dnsmos_p808 for score in sentences),
        distill_mos=mean(score.distill_mos for score in sentences),
        pitch_hz=pitch.hertz if pitch else None,
        periodicity=pitch.periodicity if pitch else None,
        frame_buzz=speech_set.frame_buzz,
        not_measured=scorer.not_measured,
        sentences=sentences,
    )


def mean(values: Iterable[float | None]) -> float | None:
    measured = [value for value in values if value is not None]
    return statistics.fmean(measured) if measured else None


def with_errors(score: SentenceScore, language: str) -> SentenceScore:
    """Fill in the errors. Call this outside the worker threads: some languages' dictionaries are not thread-safe."""
    if score.heard is not None:
        texts = (score.text, score.heard, language)
        score.words, score.characters = word_errors(*texts), character_errors(*texts)
        score.differences = differences(*texts)
    return score


class _SetScorer:
    def __init__(self, speech_set: SpeechSet, scorers: Scorers) -> None:
        self._speech_set, self._scorers = speech_set, scorers
        obstacle = None
        if speech_set.stand_in:
            obstacle = "a stand-in has random weights and says no words"
        elif not speech_set.utterances:
            obstacle = f"there are no built-in sentences in {speech_set.language}; give eval.sentences=FILE"
        self._whisper = obstacle or scorers.recogniser_for(speech_set.language)
        self._utmos, self._dnsmos = obstacle or scorers.utmos, obstacle or scorers.dnsmos
        self._distill = obstacle or scorers.distill_mos
        measures = {ACCURACY: self._whisper, "UTMOS": self._utmos, "DNSMOS": self._dnsmos, "Distill-MOS": self._distill}
        self.not_measured = {measure: why for measure, why in measures.items() if isinstance(why, str)}

    def listen(self, utterance: Utterance) -> tuple[SentenceScore, PitchTrack | None]:
        speech = utterance.speech()
        score = SentenceScore(text=utterance.text, seconds=speech.seconds, refusal=utterance.refusal)
        score.fault = None if utterance.refusal else fault_in(speech.samples)
        if utterance.text and not isinstance(self._whisper, str):
            score.heard = self._scorers.heard(self._whisper, speech, self._speech_set.language)
        if not score.audible:
            return score, None
        self._rate(speech, score)
        return score, track_pitch(speech.samples, speech.sample_rate)

    def _rate(self, speech: Speech, score: SentenceScore) -> None:
        utmos, dnsmos, cached = self._utmos, self._dnsmos, self._scorers.cached
        if not isinstance(utmos, str):
            score.utmos = cached("UTMOS", utmos.description, speech, lambda: utmos.score(speech))
        if not isinstance(dnsmos, str):
            score.dnsmos, score.dnsmos_p808 = cached("DNSMOS", dnsmos.description, speech, lambda: dnsmos.score(speech))
        if not isinstance(distill := self._distill, str):
            score.distill_mos = cached("Distill-MOS", distill.description, speech, lambda: distill.score(speech))
