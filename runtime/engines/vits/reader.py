"""Text to the ids that a VITS voice is fed, and the check that they are still the ones it was exported with."""

from collections.abc import Iterable
from typing import Any

from voxkiln.runtime.bundle.probes import Probe
from voxkiln.runtime.engines.vits.voice import RESERVED, Voice
from voxkiln.runtime.errors import nothing_to_speak
from voxkiln.runtime.text.inventory import Inventory, ReadingSettings
from voxkiln.runtime.text.splitting import split_to_fit
from voxkiln.runtime.verification.checks import Check

# Attention is quadratic in the length, and voices are trained on clips well under this.
LONGEST_SENTENCE = 400


def text_ids(voice: Voice, text: str) -> list[list[int]]:
    return [voice.ids(sentence) for sentence in voice.front_end().sentences(text)]


class Reader:
    def __init__(self, voice: Voice) -> None:
        self._voice = voice
        self._front_end = voice.front_end()
        trained, ipa = voice.symbols.keys() - {*RESERVED, *voice.untrained}, self._front_end.alphabet == "ipa"
        self._inventory = Inventory(trained, ipa=ipa, modifiers=self._front_end.modifiers)

    def pieces(self, text: str, settings: ReadingSettings) -> list[list[int]]:
        read = self._front_end.read
        symbols = [
            self._inventory.fitted(sentence, text, lambda word: "".join(read(word)), settings)
            for sentence in read(text)
        ]
        if not (sentences := [sentence for sentence in symbols if any(map(str.isalnum, sentence))]):
            raise nothing_to_speak(text, self._voice.language)
        return [
            self._voice.ids(piece.strip())
            for sentence in sentences
            for piece in split_to_fit(sentence, lambda piece: len(piece) <= LONGEST_SENTENCE)
        ]

    def check(self, details: dict[str, Any], probes: Iterable[Probe]) -> Check:
        then, now = details.get("phonemizer"), self._front_end.version
        versions = now if then in (None, now) else f"{now} here, {then} at export"
        recorded = details["text_probes"]
        faults = [
            f"{text[:40]!r} now gives other ids: the symbols or the phonemizer changed since export ({versions})"
            for text, ids in recorded.items()
            if text_ids(self._voice, text) != ids
        ]
        spoken = (probe for probe in probes if probe.name in ("short", "sentence"))
        known = [ids[:1] for ids in recorded.values()]
        faults += [f"probe {probe.name} has no text" for probe in spoken if probe.inputs["input"].tolist() not in known]
        return Check.without_faults("front end", None, faults, f"the probe texts give the recorded ids ({versions})")
