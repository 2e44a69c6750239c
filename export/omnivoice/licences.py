"""The terms that come with OmniVoice's weights."""

import shutil
from pathlib import Path

from voxkiln.runtime.bundle.manifest import Licence

NOTICE = "LICENCES.txt"
# The makers' own texts, where a checkpoint has them, and their names in a bundle.
TEXTS = {"LICENSE": "LICENSE-model.txt", "audio_tokenizer/LICENSE": "LICENSE-codec.txt"}
_PUBLISHED = {
    "OmniVoice's weights": "CC-BY-NC: non-commercial use only, with credit to k2-fsa/OmniVoice",
    "the Higgs Audio v2 codec's weights": "Boson AI's Higgs Audio 2 Community License",
}


def licences(*, stand_in: bool) -> list[Licence]:
    found = [Licence(covers=covers, terms=terms, file=NOTICE) for covers, terms in _PUBLISHED.items()]
    if not stand_in:
        return found
    absent = [licence.model_copy(update={"covers": f"{licence.covers} (not in a stand-in)"}) for licence in found]
    return [Licence(covers="the stand-in's random weights", terms="Apache-2.0", file=NOTICE), *absent]


def statement(*, stand_in: bool) -> list[str]:
    return [f"Licence of {licence.covers}: {licence.terms}." for licence in licences(stand_in=stand_in)]


def write_licences(source: Path, out: Path, *, stand_in: bool) -> None:
    (out / NOTICE).write_text("\n".join(statement(stand_in=stand_in)) + "\n", encoding="utf-8", newline="\n")
    for name, copy in TEXTS.items():
        if (source / name).is_file():
            shutil.copyfile(source / name, out / copy)
