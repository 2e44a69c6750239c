"""The symbols that a voice will have once it is trained on a corpus."""

from voxkiln.runtime.console import note
from voxkiln.runtime.engines.vits.voice import BLANK, END, START, Voice
from voxkiln.train.prepared import Prepared

# Other runtimes take these four ids for granted.
FIRST_SYMBOLS = {BLANK: 0, START: 1, END: 2, " ": 3}


def voice_for(data: Prepared, base: Voice | None) -> Voice:
    known = base.symbols if base else FIRST_SYMBOLS
    new = sorted({symbol for clip in data.clips for symbol in clip.symbols} - known.keys())
    if base and new:
        note(f"  new symbols for the base voice to learn: {' '.join(new)}")
    return Voice(
        sample_rate=data.sample_rate,
        language=data.language,
        phonemizer=data.phonemizer,
        phonemizer_language=data.phonemizer_language,
        symbols=known | {symbol: index for index, symbol in enumerate(new, start=max(known.values()) + 1)},
        **(base.model_dump(include={"noise_scale", "length_scale", "noise_w"}) if base else {}),
    )
