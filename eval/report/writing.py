"""Write the report as HTML, as JSON and as a model card."""

import shutil
from collections.abc import Sequence
from dataclasses import asdict
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2

from voxkiln.eval.report import media, summary
from voxkiln.eval.report.card import CARD, model_card
from voxkiln.eval.report.names import with_voice_named
from voxkiln.eval.report.plot import trade_off_plot
from voxkiln.eval.report.provenance import clone_descriptions, round_lines
from voxkiln.eval.report.tables import tables
from voxkiln.eval.scores import Scores
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.storage import write_json
from voxkiln.runtime.verification.checks import Check, failed
from voxkiln.runtime.verification.tolerances import REDUCTION

SAMPLE = "sample.wav"
_NOT_OF_THE_MANIFEST: dict[str, Any] = {"files": True, "source_facts": True, "details": {"text_probes"}}
_NOT_OF_AN_UTTERANCE = {"__all__": {"audio", "differences"}}
_NOT_IN_JSON = {
    "worst": True,
    "samples": True,
    "beside_recording": True,
    "misheard_short": True,
    "results": {"__all__": dict.fromkeys(("sentences", "short_utterances"), _NOT_OF_AN_UTTERANCE)},
}


def write_report(
    out: Path,
    *,
    scores: Path | None,
    checks: Sequence[Check],
    bundle: Bundle | None = None,
    verdict: str | None = None,
    name: str = "The voice",
) -> dict[str, Path]:
    """Returns the files to point the user to. `scores` is the eval stage's folder, if it ran."""
    measured = Scores.open(scores) if scores else Scores()
    verdict = verdict or ("failed" if failed(checks) else "scored")
    manifest = bundle.manifest.model_dump(exclude=_NOT_OF_THE_MANIFEST) if bundle else None
    title = summary.title(bundle, measured, name)
    write_json(
        out / "report.json",
        {
            "title": title,
            "verdict": verdict,
            "intelligible": measured.intelligible,
            **measured.model_dump(exclude=_NOT_IN_JSON),  # type: ignore[arg-type]
            "checks": [asdict(check) for check in checks],
            "bundle": manifest,
        },
    )
    (out / CARD).write_text(model_card(measured, checks, bundle, verdict, title), "utf-8", newline="\n")
    if bundle:
        measured, checks = with_voice_named(measured, checks, title)
    reasons = (entry for result in measured.results for entry in result.not_measured.items())
    context = {
        "scores": measured,
        "checks": checks,
        "bundle": bundle,
        "title": title,
        "answers": [*summary.says_the_words(measured), *[summary.ran_on_its_target(verdict, checks)] * bool(bundle)],
        "likeness": list(summary.likeness(measured)),
        "clones": list(clone_descriptions(bundle)),
        "worse": list(summary.measurably_worse(measured)),
        "short": list(summary.short_utterances(measured, only_worst=True)),
        "comparisons": list(summary.comparisons(measured)),
        "plot": trade_off_plot(measured.results),
        "rounds": list(round_lines(bundle)),
        "training": bundle.manifest.details.get("training") if bundle else None,
        "reduction": bundle.manifest.details.get(REDUCTION) if bundle else None,
        "tables": tables(measured),
        "not_measured": list(dict.fromkeys(reasons)),
    }
    page = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    if scores:
        page.filters["sound"] = lambda name: media.sound_url(scores / name)
        page.filters["spectrogram"] = lambda name: media.spectrogram_url(scores / name)
    template = page.from_string((resources.files(__package__) / "page.html").read_text("utf-8"))
    (out / "report.html").write_text(template.render(context) + "\n", "utf-8")

    written = {}
    utterances = [
        utterance.audio for example in measured.samples for utterance in example.utterances.values() if utterance.audio
    ]
    if bundle and scores and utterances:
        written["sample"] = shutil.copyfile(scores / utterances[0], out / SAMPLE)
    return written | {"report": out / "report.html"}
