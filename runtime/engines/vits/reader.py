"""Text to the ids that a VITS voice is fed, and the check that they are still the ones it was exported with."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from voxkiln.runtime.bundle.probes import Probe
from voxkiln.runtime.engines.vits.voice import Voice
from voxkiln.runtime.text import inline
from voxkiln.runtime.text.inventory import Inventory, ReadingSettings
from voxkiln.runtime.text.phoonnx_trained import WithDiacritics
from voxkiln.runtime.text.scripts import own_script_only, script_of, scripts_of
from voxkiln.runtime.text.splitting import split_to_fit
from voxkiln.runtime.verification.checks import Check

# Attention is quadratic in the length, and voices are trained on clips well under this.
LONGEST_SENTENCE = 400


def text_ids(voice: Voice, text: str) -> list[list[int]]:
    return [voice.ids(sentence) for sentence in voice.front_end().sentences(text)]


class Reader:
    def __init__(self, voice: Voice) -> None:
        self._voice = voice
        self.front_end = voice.front_end()
        # Piper adds vowel marks to Arabic, in training too. A voice of ours records the phonemizer that trained it.
        if (voice.phonemizer, voice.phonemizer_language, voice.phonemizer_version) == ("espeak", "ar", None):
            self.front_end = WithDiacritics(self.front_end)
        self._trained = voice.trained
        ipa = self.front_end.alphabet == "ipa"
        self._inventory = Inventory(self._trained, ipa=ipa, modifiers=self.front_end.modifiers)
        self._scripts = None
        if self.front_end.gives_letters:
            self._scripts = {script_of(symbol[0]) for symbol in self._trained if symbol}
        elif self.front_end.phoneme_type == "espeak":
            self._scripts = scripts_of(voice.phonemizer_language)

    def model_symbols(self, phonemes: str) -> str:
        return inline.require_known(self.front_end.model_symbols(phonemes), self._trained, phonemes)

    def sentences(self, text: str, settings: ReadingSettings) -> list[str]:
        if self._scripts is not None:
            text = own_script_only(text, self._scripts, skip=settings.unknown_characters == "skip")
        read = partial(self.front_end.read, model_symbols=self.model_symbols)
        symbols = [
            self._inventory.fitted(sentence, text, lambda word: "".join(read(word)), settings)
            for sentence in read(text)
        ]
        return [sentence for sentence in symbols if any(map(str.isalnum, sentence))]

    def pieces(self, text: str, settings: ReadingSettings) -> list[list[int]]:
        return [
            self._voice.ids(piece.strip())
            for sentence in self.sentences(text, settings)
            for piece in split_to_fit(sentence, lambda piece: len(piece) <= LONGEST_SENTENCE)
        ]

    def check(self, details: dict[str, Any], probes: Iterable[Probe]) -> Check:
        then, now = details.get("phonemizer"), self.front_end.version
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
