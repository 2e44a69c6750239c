"""The eval stage: choose the sentences, and score a bundle beside its baseline and the recordings."""

from collections.abc import Sequence
from importlib import resources
from pathlib import Path

from voxkiln.eval.evaluation import evaluate
from voxkiln.eval.options import EvalOptions
from voxkiln.eval.subjects import BundleSubject, Recordings, Subject
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.text.files import read_lines
from voxkiln.train.prepared import Prepared


class EvalStageOptions(EvalOptions):
    baseline_name: str = "baseline"


def run(
    options: EvalStageOptions,
    out: Path,
    bundle: Path,
    baseline: Path | None = None,
    prepared: Path | None = None,
) -> None:
    held_out = Prepared.open(prepared).recordings(held_out=True) if prepared else []

    def sentences(language: str) -> list[str]:
        return sentences_for(options, language, [text for text, _ in held_out])

    subjects: list[Subject] = [BundleSubject("bundle", bundle, options, sentences, options.target)]
    if baseline:
        subjects.append(BundleSubject(options.baseline_name, baseline, options, sentences))
    if prepared and held_out:
        subjects.append(Recordings("held-out recordings", Prepared.open(prepared).language, held_out[: options.count]))
    evaluate(subjects, options, out, against_baseline=baseline is not None)


def sentences_for(options: EvalOptions, language: str, fallback: Sequence[str] = ()) -> list[str]:
    """The user's file, else the built-in set for the language, else `fallback`."""
    if options.sentences:
        if not options.sentences.is_file() or not (lines := read_lines(options.sentences)):
            raise InputError(f"eval.sentences={options.sentences} has no sentences. Give a file with one per line.")
        return [line for _, line in lines[: options.count]]
    built_in = resources.files("voxkiln.configs") / "sentences" / f"{language.split('-')[0]}.txt"
    found = built_in.read_text("utf-8").splitlines() if built_in.is_file() else list(fallback)
    return found[: options.count]
