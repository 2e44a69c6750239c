"""Write the report in its three forms."""

import re
import shutil
from collections.abc import Sequence
from dataclasses import asdict
from importlib import resources
from pathlib import Path

import jinja2

from voxkiln.eval.report import media
from voxkiln.eval.report.plot import trade_off_plot
from voxkiln.eval.report.tables import tables
from voxkiln.eval.scores import Scores
from voxkiln.runtime.bundle import Bundle
from voxkiln.runtime.checks import Check, failed
from voxkiln.runtime.reduced import REDUCTION
from voxkiln.runtime.storage import replacing, write_json

_NOT_IN_JSON = {
    "worst": True,
    "samples": True,
    "results": {"__all__": {"sentences": {"__all__": {"audio", "differences"}}}},
}


def write_report(
    out: Path, *, scores: Path | None, checks: Sequence[Check], bundle: Bundle | None = None, verdict: str | None = None
) -> dict[str, Path]:
    """Returns the files to point the user to. `scores` is the eval stage's folder, if it ran."""
    measured = Scores.open(scores) if scores else Scores()
    verdict = verdict or ("failed" if failed(checks) else "scored")
    manifest = bundle.manifest.model_dump(exclude={"files": True, "details": {"text_probes"}}) if bundle else None
    write_json(
        out / "report.json",
        {
            "verdict": verdict,
            **measured.model_dump(exclude=_NOT_IN_JSON),  # type: ignore[arg-type]
            "checks": [asdict(check) for check in checks],
            "bundle": manifest,
        },
    )
    reasons = (entry for result in measured.results for entry in result.not_measured.items())
    context = {
        "scores": measured,
        "checks": checks,
        "bundle": bundle,
        "verdict": verdict,
        "training": bundle.manifest.details.get("training") if bundle else None,
        "reduction": bundle.manifest.details.get(REDUCTION) if bundle else None,
        "tables": tables(measured),
        "not_measured": list(dict.fromkeys(reasons)),
    }
    page = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    if scores:
        page.filters["sound"] = lambda name: media.sound_url(scores / name)
        page.filters["spectrogram"] = lambda name: media.spectrogram_url(scores / name)
    _render(page, "page.html", out / "report.html", context | {"plot": trade_off_plot(measured.results)})
    card = jinja2.Environment(finalize=_as_markdown_text, undefined=jinja2.StrictUndefined, trim_blocks=True)
    _render(card, "model-card.txt", out / "model-card.md", context)

    written = {}
    takes = [take.audio for exhibit in measured.samples for take in exhibit.takes.values() if take.audio]
    if bundle and scores and takes:
        with replacing(out / "sample.wav") as scratch:
            shutil.copyfile(scores / takes[0], scratch)
        written["sample"] = out / "sample.wav"
    elif bundle:
        # It would be the last bundle's.
        (out / "sample.wav").unlink(missing_ok=True)
    return written | {"report": out / "report.html"}


def _render(environment: jinja2.Environment, template: str, path: Path, context: dict[str, object]) -> None:
    source = (resources.files("voxkiln.eval.report") / template).read_text("utf-8")
    with replacing(path) as scratch:
        scratch.write_text(environment.from_string(source).render(context) + "\n", "utf-8")


def _as_markdown_text(value: object) -> str:
    return re.sub(r"[\\`*_\[\]<>|&]", r"\\\g<0>", " ".join(str(value).split()))
