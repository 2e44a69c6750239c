"""Turn text into the ids that a VITS voice is fed."""

from collections.abc import Iterator
from functools import partial

from pydantic import Field

from voxkiln.runtime.engines import Line, Reader, Request
from voxkiln.runtime.engines.vits.voice import Voice
from voxkiln.runtime.errors import unknown
from voxkiln.runtime.text import inline
from voxkiln.runtime.text.inventory import Inventory, ReadingSettings
from voxkiln.runtime.text.language_codes import without_region
from voxkiln.runtime.text.lexicon import Lexicon
from voxkiln.runtime.text.normaliser import Normaliser
from voxkiln.runtime.text.phoonnx_trained import WithDiacritics
from voxkiln.runtime.text.scripts import own_script_only, script_of, scripts_of
from voxkiln.runtime.text.splitting import split_to_fit

# Attention is quadratic in the length, and training clips have far fewer symbols than this.
LONGEST_SENTENCE = 400
MOST_NOISE = 2.0


class VitsSettings(ReadingSettings):
    noise_scale: float | None = Field(None, ge=0, le=MOST_NOISE)
    noise_w: float | None = Field(None, ge=0, le=2)
    sentence_pause: float = Field(0.2, ge=0, le=10)


def text_ids(voice: Voice, text: str) -> list[list[int]]:
    return [voice.ids(sentence) for sentence in voice.front_end().sentences(text)]


class VitsReader(Reader[VitsSettings]):
    settings_type = VitsSettings

    def __init__(self, voice: Voice) -> None:
        ids = voice.speakers
        names = sorted(ids, key=lambda name: (ids[name] != voice.default_speaker, ids[name]))
        super().__init__("VITS", names or ["default"], [voice.language])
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

    def normaliser(self, request: Request[VitsSettings], lexicon: Lexicon | None) -> Normaliser:
        if request.language and without_region(request.language) != without_region(self._voice.language):
            raise unknown("language", request.language, self.languages)
        return self.front_end.normaliser(self._voice.language, lexicon, request.settings)

    def read(self, request: Request[VitsSettings]) -> Iterator[Line]:
        if sentences := self.sentences(request.text, request.settings):
            yield Line(request.text, " ".join(sentences))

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

    def pieces(self, text: str, settings: ReadingSettings) -> list[str]:
        """The symbols of each run of the model."""
        return [
            piece.strip()
            for sentence in self.sentences(text, settings)
            for piece in split_to_fit(sentence, lambda piece: len(piece) <= LONGEST_SENTENCE)
        ]
