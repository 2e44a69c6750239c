"""The symbols and speakers that a voice will have once it is trained on a corpus."""

from typing import Any

from voxkiln.runtime.console import note
from voxkiln.runtime.engines.vits.voice import BLANK, END, START, Voice
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.text.language_codes import without_region
from voxkiln.runtime.text.scripts import main_script
from voxkiln.train.data.fingerprint import CorpusFingerprint
from voxkiln.train.data.prepared import Clip, Prepared

# Other runtimes take these four ids for granted.
FIRST_SYMBOLS = {BLANK: 0, START: 1, END: 2, " ": 3}
# These fields of a base's JSON would be untrue of a voice that was trained from that base.
_ABOUT_THE_BASE = ("dataset", "key", "name", "release")


def voice_for(data: Prepared, base: Voice | None, speakers: dict[str, int]) -> Voice:
    """The base's symbols keep their ids, and new ones follow them."""
    known = base.symbols if base else FIRST_SYMBOLS
    new = sorted(_symbols_in(data.clips) - known.keys())
    if base and new:
        note(f"  new symbols for the voice to learn: {' '.join(new)}")
    symbols = known | {symbol: index for index, symbol in enumerate(new, start=max(known.values()) + 1)}
    trained = _symbols_in(data.split(held_out=False)) | _inherited(data, base) | FIRST_SYMBOLS.keys()
    return Voice(
        sample_rate=data.sample_rate,
        language=data.language,
        phonemizer=data.phonemizer,
        phonemizer_language=data.phonemizer_language,
        phonemizer_version=data.phonemizer_version,
        symbols=symbols,
        untrained="".join(sorted(symbol for symbol in symbols.keys() - trained if len(symbol) == 1)),
        script=main_script("".join(clip.text for clip in data.clips)),
        speakers=speakers,
        other_fields=passed_on_fields(base, data.language) if base else {},
        **(base.model_dump(include={"noise_scale", "length_scale", "noise_w", "default_speaker"}) if base else {}),
    )


def protected_voice(data: Prepared, base: Voice, speakers: dict[str, int]) -> Voice:
    """The voice for a round that trains only speaker embeddings, and so learns no new symbol."""
    fields = {"speakers": speakers, "other_fields": passed_on_fields(base, base.language)}
    if unknown := sorted(_symbols_in(data.clips) - (base.symbols.keys() - set(base.untrained))):
        note(f"  the voice cannot learn these symbols until the whole model trains: {' '.join(unknown)}")
    return base.model_copy(update=fields)


def passed_on_fields(base: Voice, language: str) -> dict[str, Any]:
    untrue = (*_ABOUT_THE_BASE, *["language"] * (not base.language.startswith(language)))
    return {key: value for key, value in base.other_fields.items() if key not in untrue}


def speakers_for(
    data: Prepared, base: Voice | None, sole_name: str | None, earlier: CorpusFingerprint | None
) -> dict[str, int]:
    """The base's speakers keep their ids, and new ones follow. `sole_name` names and keeps a base's only speaker."""
    known = dict(base.speakers) if base else {}
    renamed = earlier.new_names(data) if earlier else {}
    if known and not data.names:
        raise InputError(
            f"The voice has {len(known)} speakers, and the corpus names none. Add speaker=NAME to say whose it is, "
            "or base_speaker=NAME to start a single voice from one of them."
        )
    for old, new in renamed.items():
        if old in known and old not in data.names and new not in known and new:
            note(f"  speaker {known[old]} was called {old}, and is now {new}")
            known[new] = known.pop(old)
    if base and not known and (name := next(iter(renamed.values()), None) or sole_name):
        known = {name: 0}
    first = max(known.values(), default=-1) + 1
    speakers = known | {name: index for index, name in enumerate((n for n in data.names if n not in known), first)}
    return speakers if len(speakers) > 1 else {}


def _symbols_in(clips: list[Clip]) -> set[str]:
    return {symbol for clip in clips for symbol in clip.symbols}


def _inherited(data: Prepared, base: Voice | None) -> set[str]:
    """The symbols that the base has learnt. A published map lists all of IPA, so it counts only in its language."""
    if base and (base.phonemizer, without_region(base.language)) == (data.phonemizer, without_region(data.language)):
        return base.symbols.keys() - set(base.untrained)
    return set()
