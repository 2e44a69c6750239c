"""Score sets of speech, compare them with the baseline and the recordings, and apply the gates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from voxkiln.eval import gates
from voxkiln.eval.acoustics.likeness import distance_db
from voxkiln.eval.comparing import LIKENESS, NATURALNESS, Pair, compare
from voxkiln.eval.intelligibility import intelligible_gate, judge
from voxkiln.eval.report.examples import ExamplePicker
from voxkiln.eval.scorers.suite import Scorers
from voxkiln.eval.scores import BASE_VOICE, Comparison, Result, Scores
from voxkiln.eval.scoring import ACCURACY, mean, score_set
from voxkiln.eval.short_utterances import add_short_reference, score_short, why_no_short_rate
from voxkiln.eval.similarity import add_speaker_similarity
from voxkiln.eval.utterances import SpeechSet
from voxkiln.runtime.console import counted, note
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.verification.checks import Check, write_checks

Scored = tuple[SpeechSet, Result]
# The key in `Result.not_measured` for each measure that eval.require= can name.
_LABELS = {"wer": ACCURACY, "cer": ACCURACY, "speaker_similarity": LIKENESS} | {f: n for n, f in NATURALNESS.items()}
_WHY_ELSE = {"speaker_similarity": "there are no recordings to compare with"}


@dataclass(frozen=True)
class Baseline:
    name: str
    # Whether a higher error rate than this baseline's fails the evaluation.
    gated: bool = True
    # Whether the user named this baseline, in which case it is an error if nothing can be compared with it.
    release: bool = False


def evaluate(
    speech_sets: Sequence[SpeechSet], scorers: Scorers, out: Path, baselines: Sequence[Baseline], judged: Sequence[str]
) -> Scores:
    """Write scores, checks and audio into `out`. The subjects named in `judged` are held to the gates."""
    scored, options = [], scorers.options
    for speech_set in speech_sets:
        scored.append((speech_set, result := score_set(speech_set, scorers)))
        score_short(speech_set, result, scorers)
        note(f"  {_summary(result)}")
    references = [r for _, r in scored if r.target is None or r.name in (baseline.name for baseline in baselines)]
    for _, result in scored:
        judge(result, references, scorers)
    for result in (result for _, result in scored if result.name in judged):
        add_short_reference(result, references, scorers)
    earlier = [each.name for each in baselines if each.release or options.max_likeness_loss is not None]
    add_speaker_similarity(scored, scorers, earlier[-1] if earlier else None)

    subjects: dict[str, list[Scored]] = {}
    for entry in scored:
        if entry[0].utterances:
            subjects.setdefault(entry[0].name, []).append(entry)
    checks: list[Check] = []
    comparisons: list[Comparison] = []
    for name in filter(subjects.__contains__, judged):
        results = [result for _, result in subjects[name]]
        others = [baseline for baseline in baselines if baseline.name != name and baseline.name in subjects]
        before = [result for baseline in others for _, result in subjects[baseline.name]]
        checks += [gates.audible_gate(results), *gates.buzz_gate(results, before)]
        checks += intelligible_gate(results) if options.intelligible else ()
        if options.natural:
            base, recorded = [r for r in before if r.name == BASE_VOICE], [r for r in references if r.target is None]
            checks += gates.natural_gate(results, base, recorded)
        checks += gates.short_gates(results, options.max_short_cer)
        for baseline in others:
            against = f" against {baseline.name}" if baseline.release else ""
            paired = list(_paired_by_language(subjects[name], subjects[baseline.name]))
            checks += [] if paired else _unpaired(results[0], baseline)
            for pairs in paired:
                compared = {each.comparison.measure: each for each in compare(pairs)}
                comparisons += (each.comparison for each in compared.values())
                if baseline.gated:
                    checks.append(gates.loss_gate(pairs[0][0], against, compared, options.max_loss))
                if baseline.gated or baseline.release:
                    checks += gates.quality_gates(pairs[0][0], against, compared, options)
    picker = ExamplePicker(scored, out)
    scores = Scores(
        worst=picker.worst(baselines[0].name if baselines else None),
        samples=picker.samples(),
        beside_recording=picker.beside_recording(judged),
        misheard_short=picker.misheard_short(judged),
        results=[result for _, result in scored],
        comparisons=comparisons,
        scorers=scorers.used,
        judged=list(judged),
        unmeasured=list(_unmeasured([result for _, result in scored if result.name in judged], options.require or ())),
    )
    scores.save(out)
    write_checks(out, checks)
    return scores


def _unpaired(result: Result, baseline: Baseline) -> list[Check]:
    reason = f"it shares no voice, language and sentences with {baseline.name}"
    if baseline.release:
        raise InputError(f"{result.name} cannot be compared: {reason}. Set eval.language=, or give another baseline.")
    return [Check(f"{result.name} loses no words", result.target, "not_run", reason=reason)] if baseline.gated else []


def _unmeasured(results: Sequence[Result], required: Sequence[str]) -> Iterator[str]:
    for result in results:
        for measure in required:
            # A language without words is judged by its characters.
            if getattr(result, "cer" if measure == "wer" else measure) is None:
                label = _LABELS.get(measure)
                why = result.not_measured.get(label, _WHY_ELSE.get(measure)) if label else result.intelligible_reason
                why = why_no_short_rate(result) if measure == "short_cer" else why
                yield f"{measure} of {result.name} in {result.language}: {why or 'nothing was heard'}"


def _paired_by_language(entries: Sequence[Scored], baselines: Sequence[Scored]) -> Iterator[list[Pair]]:
    """Match each result with the baseline's for the same sentences and voice, and note how alike they sound."""
    by_language: dict[str, list[Pair]] = {}
    for speech_set, result in entries:
        # en-us is matched with en-us where the baseline has both, and otherwise with en-gb.
        matches = [entry for entry in baselines if entry[0].pairing_key == speech_set.pairing_key]
        if not matches:
            continue
        source, source_result = max(matches, key=lambda entry: entry[0].language == speech_set.language)
        # The log-mel distance is measured only against the first baseline that the result can be paired with.
        if result.log_mel_db is None:
            for score, base, *clips in zip(
                result.sentences, source_result.sentences, source.utterances, speech_set.utterances, strict=True
            ):
                if score.audible and base.audible:
                    score.log_mel_db = distance_db(clips[0].speech(), clips[1].speech())
            result.log_mel_db = mean(score.log_mel_db for score in result.sentences)
        by_language.setdefault(result.language, []).append((result, source_result))
    yield from by_language.values()


def _summary(result: Result) -> str:
    rates = [f"{name} {rate:.1%}" for name, rate in (("WER", result.wer), ("CER", result.cer)) if rate is not None]
    figures = rates or [f"{ACCURACY} not measured ({result.not_measured.get(ACCURACY, 'no transcript')})"]
    if refused := sum(score.refusal is not None for score in result.sentences):
        figures.append(f"{refused} refused for a sound that the voice lacks")
    if result.cost:
        figures.append(f"real-time factor {result.cost.real_time_factor:.2f}")
    return f"{result.who}, {counted(len(result.sentences), 'sentence')}: {', '.join(figures)}"
