"""Prepare text for OmniVoice, which reads words and needs no phonemes."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

from pydantic import Field

from voxkiln.runtime.engines import Reader, Request
from voxkiln.runtime.engines.omnivoice import length
from voxkiln.runtime.engines.omnivoice.layout import FRAME_RATE
from voxkiln.runtime.engines.omnivoice.prompt import TAGS
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.text.detection import detect_language
from voxkiln.runtime.text.inventory import TextSettings
from voxkiln.runtime.text.lexicon import Lexicon
from voxkiln.runtime.text.normaliser import Normaliser
from voxkiln.runtime.text.passages import Passage, as_paragraphs

AUTO = "auto"


class OmniVoiceSettings(TextSettings):
    instruct: str | None = None
    ref_text: str | None = None
    # Asks for a clone without the noise of its recording.
    denoise: bool = True
    steps: int = Field(32, ge=1, le=256)
    guidance: float = Field(2.0, ge=0, le=20)
    t_shift: float = Field(0.1, ge=0.001, le=10)
    # None takes the bundle's own setting.
    refresh: int | None = Field(None, ge=0)
    duration: float | None = Field(None, ge=1 / FRAME_RATE, le=length.LONGEST_WHOLE / FRAME_RATE)


class OmniVoiceReader(Reader[OmniVoiceSettings]):
    settings_type = OmniVoiceSettings
    expression_tags = TAGS
    clones = True

    def needs_opening(self, request: Request[OmniVoiceSettings]) -> bool:
        return not request.language or request.settings.duration is not None

    def normaliser(self, request: Request[OmniVoiceSettings], lexicon: Lexicon | None) -> Normaliser:
        language = request.language or detect_language(request.text, tuple(self.languages))
        return replace(super().normaliser(request, lexicon), language=language)

    def arranged(self, sentences: Iterable[Passage], settings: OmniVoiceSettings) -> Iterator[Passage]:
        if settings.duration is None:
            return as_paragraphs(sentences)
        # `duration=` gives the length of one passage, so the text must not be cut into several.
        joined = list(islice(as_paragraphs(replace(each, continues=True) for each in sentences), 2))
        if len(joined) > 1 or any(passage.pause is not None for passage in joined):
            problem = "duration= is for a short text in one voice, without [pause:...]. Leave one out."
            raise InputError(problem, field="duration")
        return iter(joined)
