"""Prepare text for OmniVoice, which reads words and needs no phonemes."""

from collections.abc import Callable
from functools import partial

from pydantic import Field

from voxkiln.runtime.engines import Reader, Request
from voxkiln.runtime.engines.omnivoice import length
from voxkiln.runtime.engines.omnivoice.layout import FRAME_RATE
from voxkiln.runtime.engines.omnivoice.prompt import TAGS
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.text import inline
from voxkiln.runtime.text.detection import detect_language
from voxkiln.runtime.text.inventory import TextSettings
from voxkiln.runtime.text.lexicon import Lexicon
from voxkiln.runtime.text.normaliser import Normaliser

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


def _as_one_passage(normalise: Normaliser, text: str) -> str:
    if inline.PAUSE.search(text):
        raise InputError("duration= is for a text without [pause:...]. Leave one out.", field="duration")
    return " ".join(normalise(text).split())


class OmniVoiceReader(Reader[OmniVoiceSettings]):
    settings_type = OmniVoiceSettings
    expression_tags = TAGS
    clones = True

    def normaliser(self, request: Request[OmniVoiceSettings], lexicon: Lexicon | None) -> Callable[[str], str]:
        language = request.language or detect_language(request.text, tuple(self.languages))
        normalise = Normaliser(language, lexicon, TAGS, enabled=request.settings.normalise)
        # `duration=` gives the length of one passage, so the text must not be cut into several.
        return normalise if request.settings.duration is None else partial(_as_one_passage, normalise)
