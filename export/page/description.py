"""What the page needs to know of a bundle, with the front end's rules as data."""

from collections.abc import Collection, Iterable
from importlib import resources
from typing import Any

from voxkiln.export.page import text_rules
from voxkiln.export.page.vendor import FOLDER
from voxkiln.runtime import Speaker
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.storage import read_json, sha256, write_json
from voxkiln.runtime.text import espeak
from voxkiln.runtime.text.language_codes import without_region
from voxkiln.runtime.text.nearest import nearest
from voxkiln.runtime.text.scripts import scripts_of

INDEX, PAGE_JSON = "index.html", f"{FOLDER}/page.json"
# Latin letters, the IPA, its modifiers and accents, Greek, and punctuation.
_SYMBOLS = [
    chr(point) for block in (range(0x21, 0x3D0), range(0x1D00, 0x1DC0), range(0x2010, 0x2030)) for point in block
]


def has_page(bundle: Bundle) -> bool:
    return INDEX in bundle.manifest.files


def describe_to_the_page(speaker: Speaker, family_fields: dict[str, Any]) -> None:
    """The page's file already describes its probe. The page's files are then recorded, for `verify` to check."""
    bundle, file = speaker.bundle, speaker.bundle.folder / PAGE_JSON
    write_json(file, _common_fields(speaker) | family_fields | read_json(file))
    names = (name for name in bundle.manifest.files if name.startswith((INDEX, f"{FOLDER}/")))
    hashes = {name: sha256(bundle.folder / name) for name in names}
    bundle.resealed(details=bundle.manifest.details | {"side_files": hashes})


def _common_fields(speaker: Speaker) -> dict[str, Any]:
    bundle = speaker.bundle
    return {
        "name": bundle.manifest.release.name or bundle.manifest.source.get("name"),
        "family": bundle.manifest.family,
        "standIn": bundle.stand_in,
        "precision": bundle.manifest.precision,
        "sampleRate": speaker.sample_rate,
        "speed": bundle.manifest.speed,
        "speeds": speaker.speeds,
        "licences": [licence.model_dump() for licence in bundle.manifest.licences],
        "lexicon": [[entry.word, entry.reading, entry.is_cased] for entry in speaker.lexicon.entries.values()],
        "patterns": text_rules.patterns(),
        "homographs": text_rules.homograph_data() if "en" in map(without_region, speaker.languages) else None,
    }


def language_fields(
    speaker: Speaker, code: str, voice: str, respelling: Iterable[tuple[str, str]], typed: Iterable[tuple[str, str]]
) -> dict[str, Any]:
    return {
        "espeak": espeak.voice_for(voice),
        "normaliser": text_rules.normaliser_data(code),
        "respelling": text_rules.for_javascript(respelling),
        "typedRespelling": list(typed),
        "scripts": ["Latin", *sorted(script.title().replace("Cjk", "Han") for script in scripts_of(voice))],
        "example": _example(speaker, code),
    }


def _example(speaker: Speaker, code: str) -> dict[str, str] | None:
    """The page offers a language only if its own eSpeak reads this as ours does."""
    file = resources.files("voxkiln.configs") / "sentences" / f"{without_region(code)}.txt"
    text = file.read_text("utf-8").splitlines()[0] if file.is_file() else "21."
    try:
        return {"text": text, "phonemes": " ".join(line.phonemes or "" for line in speaker.read(text, language=code))}
    except InputError:
        return None


def nearest_symbols(known: Collection[str], modifiers: str) -> dict[str, str | None]:
    """The replacement for each symbol that the voice lacks, or None where no sound of the voice is near enough."""
    absent = (symbol for symbol in _SYMBOLS if symbol not in known)
    return {symbol: "" if symbol in modifiers else nearest(symbol, known, ipa=True) for symbol in absent}
