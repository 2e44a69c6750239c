"""Turn text into the symbols that Kokoro is fed, a sentence at a time."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from voxkiln.runtime.engines import Line, Reader, Request, VoiceFacts
from voxkiln.runtime.engines.kokoro.choosing import choose, voices_for
from voxkiln.runtime.engines.kokoro.package import MOST_SYMBOLS, Package
from voxkiln.runtime.engines.kokoro.pieces import pieces
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.text import inline
from voxkiln.runtime.text.inventory import Inventory, ReadingSettings
from voxkiln.runtime.text.kokoro import EXTRAS, alphabetic, dictionary_words, front_end
from voxkiln.runtime.text.kokoro.languages import defaults_first, language_of, languages_of
from voxkiln.runtime.text.lexicon import Lexicon
from voxkiln.runtime.text.normaliser import Normaliser
from voxkiln.runtime.text.scripts import own_script_only, scripts_of


class KokoroReader(Reader[ReadingSettings]):
    settings_type = ReadingSettings
    blends = True
    most_symbols = MOST_SYMBOLS

    def __init__(self, package: Package) -> None:
        super().__init__("Kokoro", defaults_first(package.voices), languages_of(package.voices))
        self._vocabulary, self._inventory = package.vocabulary, Inventory(package.vocabulary, ipa=True)

    def about(self, voice: str) -> VoiceFacts:
        name = voice[3:].replace("_", " ").title()
        return VoiceFacts(name, language_of(voice), "female" if voice[1] == "f" else "male")

    def language_of(self, voice: str | None) -> str:
        return choose(self.voices, voice, None)[1]

    def voice_for(self, request: Request[ReadingSettings]) -> str:
        return request.voice or min(choose(self.voices, None, request.language)[0])

    def segmented(self, text: str, request: Request[ReadingSettings]) -> list[str]:
        language = choose(self.voices, request.voice, request.language)[1]
        return dictionary_words(text, language) if language in EXTRAS else super().segmented(text, request)

    def normaliser(self, request: Request[ReadingSettings], lexicon: Lexicon | None) -> Normaliser:
        language = choose(self.voices, request.voice, request.language)[1]
        return super().normaliser(replace(request, language=language), lexicon)

    def model_symbols(self, phonemes: str, language: str = "en-us") -> str:
        return inline.require_known(alphabetic.model_symbols(phonemes, language), self._vocabulary, phonemes)

    def read(self, request: Request[ReadingSettings]) -> Iterator[Line]:
        language = choose(self.voices, request.voice, request.language)[1]
        skip, others = request.settings.unknown_characters == "skip", partial(voices_for, self.voices)
        text = own_script_only(request.text, scripts_of(language), skip=skip, voices_for=others)
        own = partial(self.model_symbols, language=language)
        read = partial(inline.spliced, read=front_end(language), own=own, in_context=language not in EXTRAS)
        return pieces(text, read, self._inventory, self.most_symbols, request.settings)


class ProgramReader(KokoroReader):
    """For another program, which is given words and finds their phonemes itself."""

    # That program's front end may need more symbols for a piece than ours does.
    most_symbols = 400

    def __init__(self, package: Package, target: str, unreadable: tuple[str, ...]) -> None:
        super().__init__(package)
        self._target, self._unreadable = target, unreadable

    def model_symbols(self, phonemes: str, language: str = "en-us") -> str:
        raise inline.no_phonemes(f"Target {self._target} reads the text itself, and", phonemes)

    def read(self, request: Request[ReadingSettings]) -> Iterator[Line]:
        if (language := choose(self.voices, request.voice, request.language)[1]) in self._unreadable:
            raise InputError(f"Target {self._target} cannot read {language}. Use --target cpu.", field="language")
        return super().read(request)
