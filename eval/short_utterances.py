"""An error rate for single words and headings. A voice that reads sentences well can still garble these."""

from collections.abc import Sequence

from voxkiln.eval.scorers.suite import Scorers
from voxkiln.eval.scores import Reference, Result, SentenceScore
from voxkiln.eval.scoring import ACCURACY, mean, with_errors
from voxkiln.eval.text.languages import base_language
from voxkiln.eval.utterances import SpeechSet
from voxkiln.runtime import Speech
from voxkiln.runtime.audio.samples import fault_in
from voxkiln.runtime.console import progress
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.text.espeak_speech import espeak_speech


def score_short(speech_set: SpeechSet, result: Result, scorers: Scorers) -> None:
    """Fill in the result's short utterances and their error rate, if a recogniser heard its sentences."""
    utterances = speech_set.short_utterances
    if not utterances or ACCURACY in result.not_measured:
        return
    texts, clips = [utterance.text for utterance in utterances], [utterance.speech() for utterance in utterances]
    result.short_utterances = _heard(result.name, texts, clips, result.language, scorers)
    for score, utterance, clip in zip(result.short_utterances, utterances, clips, strict=True):
        score.refusal, score.fault = utterance.refusal, None if utterance.refusal else fault_in(clip.samples)
    result.short_cer = mean(map(short_error_rate, result.short_utterances))


def add_short_reference(result: Result, baselines: Sequence[Result], scorers: Scorers) -> None:
    """The reference is the best baseline in this language. Without one, eSpeak says the same utterances."""
    if result.short_cer is None:
        return
    references = [
        Reference(name=other.name, cer=other.short_cer)
        for other in baselines
        if other.name != result.name
        and other.short_cer is not None
        and base_language(other.language) == base_language(result.language)
    ]
    result.short_reference = min(references, key=lambda each: each.cer) if references else _espeak(result, scorers)


def short_error_rate(score: SentenceScore) -> float | None:
    """At most 1, since a recogniser may write a whole phrase for one misheard digit."""
    errors = score.characters
    return min(1.0, errors.edits / errors.length) if errors and errors.length else None


def why_no_short_rate(result: Result) -> str:
    why = "only a bundle says short utterances, and only in a language with built-in sentences"
    return result.not_measured.get(ACCURACY, why)


def _espeak(result: Result, scorers: Scorers) -> Reference | None:
    texts = [score.text for score in result.short_utterances]
    try:
        clips = espeak_speech(texts, result.language)
    except InputError:
        return None
    cer = mean(map(short_error_rate, _heard("eSpeak", texts, clips, result.language, scorers)))
    return None if cer is None else Reference(name="eSpeak", cer=cer)


def _heard(
    name: str, texts: Sequence[str], clips: Sequence[Speech], language: str, scorers: Scorers
) -> list[SentenceScore]:
    whisper = scorers.recogniser_for(language)
    assert not isinstance(whisper, str)
    label = f"hearing {name}'s short utterances in {language}"
    transcripts = list(progress(scorers.heard_each(whisper, clips, language), label, len(clips)))
    return [
        with_errors(SentenceScore(text=text, seconds=clip.seconds, heard=heard), language)
        for text, clip, heard in zip(texts, clips, transcripts, strict=True)
    ]
