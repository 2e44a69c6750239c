"""Text to the ids that a VITS voice is fed, and the check that they are still the ones it was exported with."""

from typing import Any

from voxkiln.runtime.checks import Check
from voxkiln.runtime.console import warn
from voxkiln.runtime.engines.vits.voice import RESERVED, Voice
from voxkiln.runtime.errors import nothing_to_speak
from voxkiln.runtime.text.splitting import split_to_fit

# Attention is quadratic in the length, and voices are trained on clips well under this.
LONGEST_SENTENCE = 400


def text_ids(voice: Voice, text: str) -> list[list[int]]:
    return [voice.ids(sentence) for sentence in voice.front_end().sentences(text)]


class Reader:
    def __init__(self, voice: Voice) -> None:
        self._voice = voice
        self._front_end = voice.front_end()

    def pieces(self, text: str) -> list[list[int]]:
        sentences = self._front_end.sentences(text)
        symbols = set("".join(sentences))
        if not any(symbol.isalnum() for symbol in symbols & self._voice.symbols.keys()):
            raise nothing_to_speak(text, self._voice.language)
        if absent := sorted(symbols - (self._voice.symbols.keys() - set(RESERVED))):
            warn(f"this voice has no symbol for {' '.join(absent)}; left out")
        if untrained := sorted(symbols & set(self._voice.untrained)):
            warn(f"this voice was not trained on {' '.join(untrained)} in {self._voice.language}; it may sound wrong")
        return [
            self._voice.ids(piece.strip())
            for sentence in sentences
            for piece in split_to_fit(sentence, lambda piece: len(piece) <= LONGEST_SENTENCE)
        ]

    def check(self, details: dict[str, Any]) -> Check:
        then, now = details.get("phonemizer"), self._front_end.version
        versions = now if then in (None, now) else f"{now} here, {then} at export"
        faults = (
            f"{text[:40]!r} now gives other ids: the symbols or the phonemizer changed since export ({versions})"
            for text, ids in details["text_probes"].items()
            if text_ids(self._voice, text) != ids
        )
        return Check.without_faults("front end", None, faults, f"the probe texts give the recorded ids ({versions})")
