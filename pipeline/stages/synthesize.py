"""The demo's first stage: a corpus spoken by a published voice, for when there are no recordings."""

from importlib import resources
from pathlib import Path

from pydantic import PositiveInt

from voxkiln.runtime import load
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.console import progress
from voxkiln.runtime.options import Options
from voxkiln.train.corpus.reading import METADATA, SYNTHETIC_NOTICE


class SynthesizeOptions(Options):
    clips: PositiveInt


def run(options: SynthesizeOptions, out: Path, narrator: Path) -> None:
    lines = (resources.files("voxkiln.configs") / "demo_corpus.txt").read_text("utf-8").splitlines()[: options.clips]
    with load(narrator) as speaker:
        for number, text in enumerate(progress(lines, "speaking the corpus", len(lines))):
            speaker.speak(text, seed=number).save(out / "wavs" / f"{number:03}.wav")
    (out / METADATA).write_text("".join(f"{number:03}|{text}\n" for number, text in enumerate(lines)), "utf-8")
    (out / SYNTHETIC_NOTICE).write_text(f"{Bundle.open(narrator).manifest.source['name']}\n", "utf-8")
