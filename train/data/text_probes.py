"""Texts whose ids show whether a phonemizer still reads as it did when a voice was trained."""

import unicodedata
from importlib import resources
from itertools import islice

from voxkiln.runtime.engines.vits.reader import text_ids
from voxkiln.runtime.engines.vits.voice import Voice
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.text.language_codes import without_region
from voxkiln.runtime.text.phonemizers import kind_of
from voxkiln.runtime.text.scripts import script_of

# For each text, the ids of each of its sentences.
TextProbes = dict[str, list[list[int]]]

# eSpeak reads numbers out in the voice's own language, whatever that is.
NUMBERS = {"short": "7.", "sentence": "21, 365, 1948?"}
# These replace the numbers in the few languages where eSpeak cannot read numbers.
SYLLABLES = {"short": "ma.", "sentence": "sa lo mi, ta ne?"}
# Dates and linking sounds are where eSpeak's releases have differed.
DATE = "in the October 2023 call."
DRIFT_SENTENCES = 8
MADE_UP_WORDS, LETTERS_A_WORD = 24, 3
# Unicode has these scripts' rare letters first.
_COMMON_FROM = {"CJK": "一", "HANGUL": "가", "ARABIC": "ء"}


def probe_texts(voice: Voice) -> dict[str, str]:
    """Two texts that the voice can say, for the probes of its graph."""
    letters = "".join(symbol for symbol in voice.symbols if symbol.isalnum() and len(symbol) == 1)
    spelt = {"short": f"{letters[:3]}.", "sentence": f"{letters[:16]}, {letters[-16:]}?"}
    words = _made_up_words(voice) or [""]
    own = {"short": f"{words[0]}.", "sentence": f"{' '.join(words[:6])}?"}
    choices = (spelt,) if kind_of(voice.phonemizer) in ("graphemes", "phonemes") else (NUMBERS, own, SYLLABLES, spelt)
    for texts in choices:
        if all(_readable(voice, text) for text in texts.values()):
            return texts
    raise InputError(f"The phonemizer {voice.phonemizer} gives no symbols for any probe text in {voice.language}.")


def text_probes(voice: Voice) -> TextProbes:
    """The probe texts with the ids that the installed phonemizer gives them."""
    built_in = resources.files("voxkiln.configs") / "sentences" / f"{without_region(voice.language)}.txt"
    sentences = built_in.read_text("utf-8").splitlines()[:DRIFT_SENTENCES] if built_in.is_file() else []
    texts = [*probe_texts(voice).values(), " ".join(_made_up_words(voice)), DATE, *sentences]
    return {text: text_ids(voice, text) for text in texts if _readable(voice, text)}


def require_same_reading(voice: Voice, trained: TextProbes) -> None:
    """Refuse another version of the voice's phonemizer, unless it gives the ids in `trained`."""
    then, now = voice.phonemizer_version, voice.front_end().version
    if then in (None, now):
        return
    changed = [text for text, ids in trained.items() if not _readable(voice, text) or text_ids(voice, text) != ids]
    if trained and not changed:
        return
    problem = (
        f"which reads {len(changed)} of {len(trained)} probe texts otherwise, such as {changed[0]!r}"
        if changed
        else "and neither its checkpoint nor a bundle beside it records what the earlier version gave"
    )
    raise InputError(
        f"The voice was trained with {then}, but this is {now}, {problem}.\n"
        f"Install {then}, or train it on its corpus again with `voxkiln build voice mode=train`. "
        "To accept that it may mispronounce words, add allow_phonemizer_change=true."
    )


def _made_up_words(voice: Voice) -> list[str]:
    """Nonsense words in the script of the voice's corpus. Its real words could give away names and numbers."""
    points = map(chr, range(ord(_COMMON_FROM.get(voice.script, "a")), 0x20000))
    letters = (c for c in points if unicodedata.category(c) in ("Ll", "Lo") and script_of(c) == voice.script)
    alphabet = "".join(islice(letters, MADE_UP_WORDS * LETTERS_A_WORD)) if voice.script else ""
    words = (alphabet[start : start + LETTERS_A_WORD] for start in range(0, len(alphabet), LETTERS_A_WORD))
    return [word for word in words if _readable(voice, word)]


def _readable(voice: Voice, text: str) -> bool:
    try:
        return any(map(str.isalnum, "".join(voice.front_end().sentences(text))))
    except InputError:
        return False
