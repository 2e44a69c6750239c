"""Prepare text for Supertonic, which reads characters and needs no phonemes."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

from pydantic import Field

from voxkiln.runtime.console import note, quoted
from voxkiln.runtime.engines import Line, Reader, Request, VoiceFacts
from voxkiln.runtime.engines.supertonic.chat import clean_chat, without_markup
from voxkiln.runtime.engines.supertonic.languages import LANGUAGES, UNSPECIFIED, choose_language
from voxkiln.runtime.engines.supertonic.layout import STEPS
from voxkiln.runtime.engines.supertonic.text import Indexer, has_speech, is_invisible
from voxkiln.runtime.errors import Unspeakable, name_characters
from voxkiln.runtime.options import ExistingPath
from voxkiln.runtime.text.inventory import ReadingSettings
from voxkiln.runtime.text.lexicon import Lexicon
from voxkiln.runtime.text.normaliser import Normaliser
from voxkiln.runtime.text.passages import Passage, as_paragraphs


class SupertonicSettings(ReadingSettings):
    steps: int = Field(STEPS, ge=1, le=100)
    # A voice file to use in place of the bundle's voices.
    style: ExistingPath | None = None
    chat: bool = False
    trim: bool = True
    # Added to the 0.16 s that trimming leaves between two pieces.
    sentence_pause: float = Field(0.15, ge=0, le=10)
    clause_pause: float = Field(0.03, ge=0, le=10)


class SupertonicReader(Reader[SupertonicSettings]):
    settings_type = SupertonicSettings
    blends = True
    # These are the tags that the makers advertise.
    expression_tags = ("<laugh>", "<breath>", "<sigh>")

    def __init__(self, voices: list[str], indexer: Indexer) -> None:
        super().__init__("The model supertonic", voices, [*LANGUAGES, UNSPECIFIED])
        self._indexer = indexer

    def about(self, voice: str) -> VoiceFacts:
        if not re.fullmatch(r"[FM]\d", voice):
            return VoiceFacts(voice)
        return VoiceFacts(voice, gender="female" if voice[0] == "F" else "male")

    def needs_opening(self, request: Request[SupertonicSettings]) -> bool:
        return request.language in (None, "auto")

    def arranged(self, sentences: Iterable[Passage], settings: SupertonicSettings) -> Iterator[Passage]:
        return as_paragraphs(sentences)

    def normaliser(self, request: Request[SupertonicSettings], lexicon: Lexicon | None) -> Normaliser:
        chat = request.settings.chat
        language = choose_language(request.language, without_markup(request.text) if chat else request.text)
        request.carried[f"language for {request.language}"] = language
        normalise = super().normaliser(replace(request, language=language), lexicon)
        return replace(normalise, cleaner=partial(clean_chat, language=language)) if chat else normalise

    def read(self, request: Request[SupertonicSettings]) -> Iterator[Line]:
        (line,) = super().read(request)
        if has_speech(text := self._readable(line.words, request.settings)):
            yield Line(text)

    def _readable(self, text: str, settings: SupertonicSettings) -> str:
        """Text of which the model knows every character."""
        absent = self._indexer.unknown(text)
        if visible := [character for character in absent if not is_invisible(character)]:
            problem = f"The model has no token for {name_characters(visible)}"
            if settings.unknown_characters == "refuse":
                word = next((word for word in text.split() if visible[0] in word), text)[:40]
                skip = " Or add unknown_characters=skip."
                raise Unspeakable(f"{problem}, as in {word!r}. Change the text.", command_line=skip)
            note(f"  {quoted(problem, 'The model has no token for a character')}; left out")
        # A space, so that the words on either side do not become one.
        return text.translate({ord(character): " " if character in visible else None for character in absent})
