"""Score sets of speech, compare them with the baseline and the recordings, and apply the gates."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from voxkiln.eval import gates
from voxkiln.eval.acoustics.likeness import distance_db, speaker_embedding
from voxkiln.eval.report.examples import ExamplePicker
from voxkiln.eval.scorers.suite import Scorers
from voxkiln.eval.scores import Comparison, Result, Scores
from voxkiln.eval.scoring import ACCURACY, mean, score_set
from voxkiln.eval.text.languages import family
from voxkiln.eval.utterances import SpeechSet, Utterance
from voxkiln.runtime.audio.measures import cosine
from voxkiln.runtime.console import counted, note
from voxkiln.runtime.verification.checks import Check, write_checks

Scored = tuple[SpeechSet, Result]


def evaluate(
    speech_sets: Sequence[SpeechSet], scorers: Scorers, out: Path, *, baseline: str | None, gate: bool
) -> Scores:
    """Write scores, checks and audio into `out`. `baseline` names the subject that other bundles are held to."""
    scored = []
    for speech_set in speech_sets:
        scored.append((speech_set, result := score_set(speech_set, scorers)))
        note(f"  {_summary(result)}")
    _add_speaker_similarity(scored, scorers)

    bundles: dict[str, list[Scored]] = {}
    for entry in scored:
        # Recordings are the user's own, and `voxkiln check` is where they are judged.
        if entry[0].target and entry[0].utterances:
            bundles.setdefault(entry[0].name, []).append(entry)
    checks: list[Check] = []
    comparisons: list[Comparison] = []
    for name, entries in bundles.items():
        results = [result for _, result in entries]
        baselines = bundles.get(baseline, []) if baseline and name != baseline else []
        checks += [gates.audible_gate(results), *gates.buzz_gate(results, [result for _, result in baselines])]
        paired = list(_paired_by_language(entries, baselines))
        if gate and baselines and not paired:
            reason = f"it shares no voice and language with {baseline}"
            checks.append(Check(f"{name} loses no words", results[0].target, "not_run", reason=reason))
        for pairs in paired:
            comparison = gates.compare(pairs)
            comparisons += [comparison] if comparison else []
            checks += [gates.loss_gate(pairs[0][0], comparison)] if gate else []

    picker = ExamplePicker(scored, out)
    scores = Scores(
        worst=picker.worst(baseline),
        samples=picker.samples(),
        results=[result for _, result in scored],
        comparisons=comparisons,
        scorers=scorers.used,
    )
    scores.save(out)
    write_checks(out, checks)
    return scores


def _paired_by_language(entries: Sequence[Scored], baselines: Sequence[Scored]) -> Iterator[list[gates.Pair]]:
    """Match each result with the baseline's for the same sentences and voice, and note how alike they sound."""
    by_language: dict[str, list[gates.Pair]] = {}
    for speech_set, result in entries:
        # en-us is matched with en-us where the baseline has both, and otherwise with en-gb.
        matches = [entry for entry in baselines if _script(entry[0]) == _script(speech_set)]
        if not matches:
            continue
        source, source_result = max(matches, key=lambda entry: entry[0].language == speech_set.language)
        for index, score in enumerate(result.sentences):
            if score.audible and source_result.sentences[index].audible:
                score.log_mel_db = distance_db(source.utterances[index].speech(), speech_set.utterances[index].speech())
        result.log_mel_db = mean(score.log_mel_db for score in result.sentences)
        by_language.setdefault(result.language, []).append((result, source_result))
    yield from by_language.values()


def _script(speech_set: SpeechSet) -> tuple[object, ...]:
    return family(speech_set.language), speech_set.voice, *(utterance.text for utterance in speech_set.utterances)


def _add_speaker_similarity(scored: Sequence[Scored], scorers: Scorers) -> None:
    """Of every other subject to the first recordings."""
    reference = next((speech_set for speech_set, _ in scored if speech_set.target is None), None)
    others = [(speech_set, result) for speech_set, result in scored if speech_set is not reference]
    if reference is None or not others:
        return
    encoder = scorers.speaker
    for speech_set, result in others:
        if isinstance(encoder, str):
            result.not_measured["Speaker similarity"] = encoder
            continue
        wanted, heard = (
            speaker_embedding(map(Utterance.speech, subject.utterances), encoder, scorers)
            for subject in (reference, speech_set)
        )
        if wanted is not None and heard is not None:
            result.speaker_similarity = cosine(wanted, heard)


def _summary(result: Result) -> str:
    rates = [f"{name} {rate:.1%}" for name, rate in (("WER", result.wer), ("CER", result.cer)) if rate is not None]
    figures = rates or [f"{ACCURACY} not measured ({result.not_measured.get(ACCURACY, 'no transcript')})"]
    if refused := sum(score.refusal is not None for score in result.sentences):
        figures.append(f"{refused} refused for a sound that the voice lacks")
    if result.cost:
        figures.append(f"real-time factor {result.cost.real_time_factor:.2f}")
    who = " ".join(filter(None, (result.name, result.voice, result.language)))
    return f"{who}, {counted(len(result.sentences), 'sentence')}: {', '.join(figures)}"
