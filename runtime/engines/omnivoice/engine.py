"""Speak with an OmniVoice bundle, and replay its probes."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from pydantic import Field

from voxkiln.runtime.audio.samples import SILENCE, Audio, silence
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.bundle.probes import read_probes
from voxkiln.runtime.engines import Engine, Request
from voxkiln.runtime.engines.omnivoice import files, gates, length
from voxkiln.runtime.engines.omnivoice.backbones import BACKBONES
from voxkiln.runtime.engines.omnivoice.cloning import LEVEL, clone
from voxkiln.runtime.engines.omnivoice.codec import Codec
from voxkiln.runtime.engines.omnivoice.decoding import Backbone, Sampling, generate
from voxkiln.runtime.engines.omnivoice.instruct import instruction
from voxkiln.runtime.engines.omnivoice.layout import (
    FRAME_RATE,
    POSITIONS,
    SAMPLE_RATE,
    TOKENIZER,
    Codes,
    OmniVoiceDetails,
)
from voxkiln.runtime.engines.omnivoice.pauses import fade, shorten_pauses
from voxkiln.runtime.engines.omnivoice.prompt import TAGS, Prompter, Voice, language_code, languages
from voxkiln.runtime.errors import InputError, TargetUnavailable, concerning
from voxkiln.runtime.placement import Placement
from voxkiln.runtime.text import inline
from voxkiln.runtime.text.detection import detect_language
from voxkiln.runtime.text.inventory import TextSettings
from voxkiln.runtime.text.lexicon import Lexicon
from voxkiln.runtime.text.normaliser import Normaliser
from voxkiln.runtime.verification.checks import Check

AUTO = "auto"
PAUSE_SECONDS = 0.1
PEAK = 0.5


class OmniVoiceSettings(TextSettings):
    instruct: str | None = None
    ref_text: str | None = None
    # Asks for a clone without the noise of its recording.
    denoise: bool = True
    steps: int = Field(32, ge=1, le=256)
    guidance: float = Field(2.0, ge=0, le=20)
    t_shift: float = Field(0.1, ge=0.001, le=10)
    # None is the bundle's own.
    refresh: int | None = Field(None, ge=0)
    duration: float | None = Field(None, ge=1 / FRAME_RATE, le=length.LONGEST_WHOLE / FRAME_RATE)


def _as_one_passage(normalise: Normaliser, text: str) -> str:
    if inline.PAUSE.search(text):
        raise InputError("duration= is for a text without [pause:...]. Leave one out.", field="duration")
    return " ".join(normalise(text).split())


class OmniVoiceEngine(Engine[OmniVoiceSettings]):
    settings_type = OmniVoiceSettings
    fallbacks = ("encoder",)
    expression_tags = TAGS
    clones = True

    def __init__(self, bundle: Bundle, placement: Placement) -> None:
        super().__init__(bundle, placement)
        self.details = OmniVoiceDetails.of(bundle)
        self.prompter = Prompter(bundle.file(TOKENIZER), self.details.text_vocabulary)
        self.codec = Codec(bundle, placement)

    @classmethod
    def backend(cls, bundle: Bundle) -> str:
        # Its formats are two layouts of the same graphs.
        return "webgpu"

    @classmethod
    def graphs(cls, bundle: Bundle) -> tuple[str, ...]:
        return ("backbone", "decoder", "encoder")

    @classmethod
    def required_files(cls, bundle: Bundle) -> Iterator[str]:
        return files.required_files(bundle)

    @classmethod
    def file_checks(cls, bundle: Bundle) -> Iterator[Check]:
        return files.file_checks(bundle)

    @property
    def voices(self) -> list[str]:
        return [AUTO]

    @property
    def languages(self) -> list[str]:
        return languages()

    @cached_property
    def backbone(self) -> Backbone:
        return BACKBONES[self.bundle.manifest.format](self.bundle, self.placement)

    def normaliser(self, request: Request[OmniVoiceSettings], lexicon: Lexicon | None) -> Callable[[str], str]:
        language = request.language or detect_language(request.text, tuple(languages()))
        normalise = Normaliser(language, lexicon, TAGS, enabled=request.settings.normalise)
        # A duration is that of one passage.
        return normalise if request.settings.duration is None else partial(_as_one_passage, normalise)

    def stream(self, request: Request[OmniVoiceSettings]) -> Iterator[Audio]:
        pause, gain = silence(PAUSE_SECONDS, SAMPLE_RATE), request.carried.get("gain")
        for index, (codes, level) in enumerate(self.codes(request)):
            audio = shorten_pauses(self.codec.decode(codes), pause_ms=500, lead_ms=100, trail_ms=100)
            peak = float(np.abs(audio).max(initial=SILENCE))
            # The first sound sets the gain for all, so that the level does not jump between pieces.
            if gain is None and len(audio):
                gain = request.carried["gain"] = PEAK / peak if level is None else min(1.0, level / LEVEL)
            audio = fade(audio * min(gain or 1.0, 1 / peak))
            yield np.concatenate([audio, pause] if index else [pause, audio, pause])

    def codes(self, request: Request[OmniVoiceSettings]) -> Iterator[tuple[Codes, float | None]]:
        """Each piece's codes, with the level of the recording that is being cloned."""
        (line,) = self.read(request)
        settings, text = request.settings, " ".join(line.words.split())
        if not length.has_words(text):
            return
        with concerning("language"):
            language = language_code(request.language)
        with concerning("instruct"):
            instruct = instruction(settings.instruct, text)
        with concerning("voice" if settings.ref_text is None else "ref_text"):
            voice = request.carried.get("voice") or self._voice(request.voice, settings.ref_text)
        if settings.duration is None:
            pieces = length.pieces(text, voice, request.speed)
        else:
            pieces = [(text, int(settings.duration * FRAME_RATE))]
        refresh = self.details.refresh if settings.refresh is None else settings.refresh
        sampling = Sampling(settings.steps, settings.guidance, settings.t_shift, refresh)
        for piece, frames in pieces:
            prompt = self.prompter.prompt(piece, voice, language, instruct, settings.denoise)
            if prompt.rows + frames > POSITIONS:
                raise InputError(
                    f"{piece[:30]!r}... needs {prompt.rows + frames} positions, and one pass holds {POSITIONS}. "
                    "Shorten it, or leave out duration=."
                )
            codes = generate(self.backbone, prompt, frames, sampling, request.noise)
            yield codes, voice.level
            # The model would pick a new voice for every piece.
            if not voice.frames:
                voice = Voice(codes, piece)
            request.carried["voice"] = voice

    def checks(self) -> Iterator[Check]:
        target, precision = self.placement.name, self.bundle.manifest.precision
        for probe in read_probes(self.bundle, "decoder"):
            yield gates.decoder_check(self.codec, probe, target)
        for probe in read_probes(self.bundle, "encoder"):
            yield gates.encoder_check(self.codec, probe, target)
        try:
            backbone = self.backbone
        except TargetUnavailable as error:
            yield Check("backbone", target, "not_run", reason=str(error))
            return
        for probe in read_probes(self.bundle, "backbone"):
            yield from gates.backbone_checks(backbone, probe, precision, target)

    @classmethod
    def probed_speech(cls, bundle: Bundle) -> dict[str, Audio]:
        return {probe.name: probe.outputs["audio"] for probe in read_probes(bundle, "decoder")}

    def _voice(self, name: str | None, transcript: str | None) -> Voice:
        if name is None or name == AUTO:
            if transcript is not None:
                raise InputError("ref_text= is the transcript of a recording to clone. Name one with --voice FILE.")
            return Voice(np.empty((self.details.codebooks, 0), np.int64))
        path = Path(name).expanduser()
        if not path.is_file():
            raise InputError(f"Unknown voice {name!r}. Use {AUTO}, or the path of a WAV, MP3 or FLAC file to clone.")
        return clone(path, transcript, self.codec)
