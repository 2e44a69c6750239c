"""Score performances, compare them with the baseline and the recordings, and apply the gates."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from voxkiln.eval import gates
from voxkiln.eval.exhibits import Gallery
from voxkiln.eval.languages import family
from voxkiln.eval.likeness import distance_db, voice_print
from voxkiln.eval.panel import Panel
from voxkiln.eval.scores import Comparison, Result, Scores
from voxkiln.eval.scoring import ACCURACY, mean, score_performance
from voxkiln.eval.takes import Performance, Take
from voxkiln.runtime.checks import Check, write_checks
from voxkiln.runtime.console import counted, note
from voxkiln.runtime.measures import cosine

Scored = tuple[Performance, Result]


def evaluate(
    performances: Sequence[Performance], panel: Panel, out: Path, *, baseline: str | None, gate: bool
) -> Scores:
    """Write scores, checks and audio into `out`. `baseline` names the subject that other bundles are held to."""
    scored = []
    for performance in performances:
        scored.append((performance, result := score_performance(performance, panel)))
        note(f"  {_summary(result)}")
    _add_speaker_similarity(scored, panel)

    bundles: dict[str, list[Scored]] = {}
    for entry in scored:
        # Recordings are the user's own, and `voxkiln check` is where they are judged.
        if entry[0].target and entry[0].takes:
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

    gallery = Gallery(scored, out)
    scores = Scores(
        worst=gallery.worst(baseline),
        samples=gallery.samples(),
        results=[result for _, result in scored],
        comparisons=comparisons,
        scorers=panel.used,
    )
    scores.save(out)
    write_checks(out, checks)
    return scores


def _paired_by_language(entries: Sequence[Scored], baselines: Sequence[Scored]) -> Iterator[list[gates.Pair]]:
    """Match each result with the baseline's for the same sentences and voice, and note how alike they sound."""
    by_language: dict[str, list[gates.Pair]] = {}
    for performance, result in entries:
        # en-us is matched with en-us where the baseline has both, and otherwise with en-gb.
        matches = [entry for entry in baselines if _script(entry[0]) == _script(performance)]
        if not matches:
            continue
        source, source_result = max(matches, key=lambda entry: entry[0].language == performance.language)
        for index, score in enumerate(result.sentences):
            if score.audible and source_result.sentences[index].audible:
                score.log_mel_db = distance_db(source.takes[index].speech(), performance.takes[index].speech())
        result.log_mel_db = mean(score.log_mel_db for score in result.sentences)
        by_language.setdefault(result.language, []).append((result, source_result))
    yield from by_language.values()


def _script(performance: Performance) -> tuple[object, ...]:
    return family(performance.language), performance.voice, *(take.text for take in performance.takes)


def _add_speaker_similarity(scored: Sequence[Scored], panel: Panel) -> None:
    """Of every other subject to the first recordings."""
    reference = next((performance for performance, _ in scored if performance.target is None), None)
    others = [(performance, result) for performance, result in scored if performance is not reference]
    if reference is None or not others:
        return
    encoder = panel.speaker
    for performance, result in others:
        if isinstance(encoder, str):
            result.not_measured["Speaker similarity"] = encoder
            continue
        wanted, heard = (
            voice_print(map(Take.speech, subject.takes), encoder, panel) for subject in (reference, performance)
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
