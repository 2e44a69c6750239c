"""Whether a voice is intelligible. A high error rate counts only if the recogniser does well on other speech."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from voxkiln.eval.scorers.suite import Scorers
from voxkiln.eval.scores import Reference, Result
from voxkiln.eval.scoring import ACCURACY
from voxkiln.eval.text.accuracy import character_errors, pooled_rate
from voxkiln.eval.text.languages import base_language
from voxkiln.runtime.console import progress
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.text.espeak_speech import espeak_speech
from voxkiln.runtime.verification.checks import Check, Status

# Character error rates: always intelligible, the margin over the reference, and the worst usable reference.
CLEAR, NEAR_THE_REFERENCE, USABLE_BELOW = 0.25, 0.15, 0.5
# This many sentences are enough to tell whether the recogniser knows a language.
MOST_SPOKEN_BY_ESPEAK = 20


def judge(result: Result, others: Sequence[Result], scorers: Scorers) -> None:
    """Set `result.intelligible` against `others`, the recordings and baselines. Reasons are public: no text or path."""
    if result.cer is None:
        known = ACCURACY in result.not_measured and not isinstance(scorers.options.whisper, Path)
        why = result.not_measured[ACCURACY] if known else "no recogniser heard it"
        result.intelligible, result.intelligible_reason = None, why
        return
    own = f"CER {result.cer:.1%}"
    if result.cer <= CLEAR:
        result.intelligible, result.intelligible_reason = True, own
        return
    result.reference = best = min(_references(result, others, scorers), key=lambda each: each.cer, default=None)
    if best is None or best.cer >= USABLE_BELOW:
        heard = f"the best reference, {best.name}, has {best.cer:.1%}" if best else "there is no reference"
        result.intelligible, result.intelligible_reason = None, f"{own}, but {heard}: it may be the recogniser's fault"
    else:
        result.intelligible = result.cer <= best.cer + NEAR_THE_REFERENCE
        result.intelligible_reason = f"{own}, where the best reference, {best.name}, has {best.cer:.1%}"


def intelligible_gate(results: Sequence[Result]) -> Iterator[Check]:
    """A result that could not be judged gets no check, since the report says so anyway."""
    for result in results:
        if result.intelligible is not None:
            name = " ".join(filter(None, (result.name, result.voice, "says the words in", result.language)))
            cure = "" if result.intelligible else ". If that is expected, add eval.intelligible=false"
            status: Status = "passed" if result.intelligible else "failed"
            yield Check(name, result.target, status, reason=result.intelligible_reason + cure)


def _references(result: Result, others: Sequence[Result], scorers: Scorers) -> Iterator[Reference]:
    for other in others:
        same_language = base_language(other.language) == base_language(result.language)
        if other.name != result.name and other.cer is not None and same_language:
            yield Reference(name=other.name, cer=other.cer)
    whisper, language = scorers.recogniser_for(result.language), result.language
    texts = [score.text for score in result.sentences if score.text][:MOST_SPOKEN_BY_ESPEAK]
    try:
        spoken = espeak_speech(texts, language)
    except InputError:
        return
    assert not isinstance(whisper, str)
    heard = scorers.heard_each(whisper, spoken, language)
    heard = progress(heard, f"hearing eSpeak in {language}, for reference", len(texts))
    cer = pooled_rate(character_errors(*pair, language) for pair in zip(texts, heard, strict=True))
    if cer is not None:
        yield Reference(name="eSpeak", cer=cer)
