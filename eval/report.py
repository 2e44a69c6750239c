"""Write report.html, which needs no other file, and report.json."""

import base64
import io
import shutil
from collections.abc import Sequence
from dataclasses import asdict
from importlib import resources
from pathlib import Path

import jinja2
import soundfile

from voxkiln.eval.scores import Scores
from voxkiln.runtime.audio import read_audio
from voxkiln.runtime.bundle import Bundle
from voxkiln.runtime.checks import Check
from voxkiln.runtime.storage import replacing, write_json


def write_report(
    out: Path,
    *,
    scores: Path | None,
    checks: Sequence[Check],
    bundle: Bundle | None = None,
    verdict: str | None = None,
) -> dict[str, Path]:
    """Returns the files to point the user to. `scores` is the eval stage's folder, if it ran."""
    measured = Scores.open(scores) if scores else Scores()
    manifest = bundle.manifest if bundle else None
    write_json(
        out / "report.json",
        {
            "verdict": verdict,
            **measured.model_dump(exclude={"results": {"__all__": {"sentences": {"__all__": {"audio"}}}}}),
            "checks": [asdict(check) for check in checks],
            "bundle": manifest.model_dump(exclude={"files": True, "details": {"text_probes"}}) if manifest else None,
        },
    )
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters["embedded"] = lambda name: _data_url(scores / name) if scores else ""
    template = environment.from_string((resources.files("voxkiln.eval") / "report.html").read_text("utf-8"))
    with replacing(out / "report.html") as scratch:
        scratch.write_text(template.render(scores=measured, checks=checks, bundle=bundle, verdict=verdict), "utf-8")

    written = {}
    takes = [score.audio for result in measured.results[:1] for score in result.sentences if score.audio]
    if bundle and scores and takes:
        with replacing(out / "sample.wav") as scratch:
            shutil.copyfile(scores / takes[0], scratch)
        written["sample"] = out / "sample.wav"
    return written | {"report": out / "report.html"}


def _data_url(path: Path) -> str:
    """As FLAC: every browser plays it, and the listener hears the model rather than a codec."""
    encoded = io.BytesIO()
    soundfile.write(encoded, *read_audio(path), format="FLAC")
    return "data:audio/flac;base64," + base64.b64encode(encoded.getvalue()).decode()
