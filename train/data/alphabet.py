"""The symbols and speakers that a voice will have once it is trained on a corpus."""

from voxkiln.runtime.console import note
from voxkiln.runtime.engines.vits.voice import BLANK, END, START, Voice
from voxkiln.runtime.text.language_codes import without_region
from voxkiln.runtime.text.scripts import main_script
from voxkiln.train.data.prepared import Clip, Prepared

# Other runtimes take these four ids for granted.
FIRST_SYMBOLS = {BLANK: 0, START: 1, END: 2, " ": 3}


def voice_for(data: Prepared, base: Voice | None) -> Voice:
    """The base's symbols keep their ids, and new ones follow them."""
    known = base.symbols if base else FIRST_SYMBOLS
    new = sorted(_symbols_in(data.clips) - known.keys())
    if base and new:
        note(f"  new symbols for the base voice to learn: {' '.join(new)}")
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
        speakers={name: index for index, name in enumerate(data.speakers)},
        **(base.model_dump(include={"noise_scale", "length_scale", "noise_w"}) if base else {}),
    )


def _symbols_in(clips: list[Clip]) -> set[str]:
    return {symbol for clip in clips for symbol in clip.symbols}


def _inherited(data: Prepared, base: Voice | None) -> set[str]:
    """A published map lists all of IPA, trained or not. It vouches only for what the base's own language needs."""
    if base and (base.phonemizer, without_region(base.language)) == (data.phonemizer, without_region(data.language)):
        return base.symbols.keys() - set(base.untrained)
    return set()
