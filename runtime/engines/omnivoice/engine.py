"""Speak with an OmniVoice bundle."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np

from voxkiln.runtime.audio.samples import SILENCE, Audio, silence
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.engines import Engine, Request
from voxkiln.runtime.engines.omnivoice import length
from voxkiln.runtime.engines.omnivoice.backbones import BACKBONES
from voxkiln.runtime.engines.omnivoice.cloning import LEVEL, clone
from voxkiln.runtime.engines.omnivoice.codec import Codec
from voxkiln.runtime.engines.omnivoice.decoding import Backbone, Sampling, generate
from voxkiln.runtime.engines.omnivoice.instruct import instruction
from voxkiln.runtime.engines.omnivoice.layout import (
    FRAME_RATE,
    LONGEST_PASS,
    SAMPLE_RATE,
    TOKENIZER,
    Codes,
    OmniVoiceDetails,
)
from voxkiln.runtime.engines.omnivoice.pauses import fade, shorten_pauses
from voxkiln.runtime.engines.omnivoice.prompt import Prompter, Voice, language_code, languages
from voxkiln.runtime.engines.omnivoice.reader import AUTO, OmniVoiceReader, OmniVoiceSettings
from voxkiln.runtime.errors import InputError, concerning
from voxkiln.runtime.placement import Placement

PAUSE_SECONDS = 0.1
PEAK = 0.5


class OmniVoiceEngine(Engine[OmniVoiceSettings]):
    def __init__(self, bundle: Bundle, placement: Placement) -> None:
        super().__init__(bundle, placement)
        self.details = OmniVoiceDetails.of(bundle)
        self.prompter = Prompter(bundle.file(TOKENIZER), self.details.text_vocabulary)
        self.codec = Codec(bundle, placement)
        self.reader = OmniVoiceReader("The model omnivoice", [AUTO], languages())

    @cached_property
    def backbone(self) -> Backbone:
        return BACKBONES[self.bundle.manifest.format](self.bundle, self.placement)

    def stream(self, request: Request[OmniVoiceSettings]) -> Iterator[Audio]:
        pause, gain = silence(PAUSE_SECONDS, SAMPLE_RATE), request.carried.get("gain")
        for index, (codes, level) in enumerate(self.codes(request)):
            audio = shorten_pauses(self.codec.decode(codes), pause_ms=500, lead_ms=100, trail_ms=100)
            peak = float(np.abs(audio).max(initial=SILENCE))
            # The first audible piece sets the gain for all pieces, so that the level does not jump between them.
            if gain is None and len(audio):
                gain = request.carried["gain"] = PEAK / peak if level is None else min(1.0, level / LEVEL)
            audio = fade(audio * min(gain or 1.0, 1 / peak))
            yield np.concatenate([audio, pause] if index else [pause, audio, pause])

    def codes(self, request: Request[OmniVoiceSettings]) -> Iterator[tuple[Codes, float | None]]:
        """Each piece's codes, with the level of the recording that is being cloned."""
        (line,) = self.reader.read(request)
        settings, text = request.settings, " ".join(line.words.split())
        if not length.has_words(text):
            return
        with concerning("language"):
            language = language_code(request.language)
        with concerning("instruct"):
            instruct = instruction(settings.instruct, text)
        with concerning("voice" if settings.ref_text is None else "ref_text"):
            voice = request.carried.get("voice") or self._voice(request.voice, settings.ref_text)

        def fits_a_pass(piece: str, frames: int) -> bool:
            rows = self.prompter.prompt(piece, voice, language, instruct, settings.denoise).rows + frames
            # Without a recording, the first of several pieces is in the pass of every later one.
            return rows <= (LONGEST_PASS if voice.frames or piece == text else LONGEST_PASS // 2)

        if settings.duration is None:
            pieces = length.pieces(text, voice, request.speed, fits_a_pass)
        else:
            pieces = [(text, int(settings.duration * FRAME_RATE))]
        refresh = self.details.refresh if settings.refresh is None else settings.refresh
        sampling = Sampling(settings.steps, settings.guidance, settings.t_shift, refresh)
        for piece, frames in pieces:
            prompt = self.prompter.prompt(piece, voice, language, instruct, settings.denoise)
            if prompt.rows + frames > LONGEST_PASS:
                raise InputError(
                    f"{piece[:30]!r}... needs {prompt.rows + frames} positions, and one pass holds {LONGEST_PASS}. "
                    "Shorten it or the recording to clone, or leave out duration=."
                )
            codes = generate(self.backbone, prompt, frames, sampling, request.noise)
            yield codes, voice.level
            # The first piece becomes the reference, or the model would pick a new voice for every piece.
            if not voice.frames:
                voice = Voice(codes, piece)
            request.carried["voice"] = voice

    def _voice(self, name: str | None, transcript: str | None) -> Voice:
        if name is None or name == AUTO:
            if transcript is not None:
                raise InputError("ref_text= is the transcript of a recording to clone. Name one with --voice FILE.")
            return Voice(np.empty((self.details.codebooks, 0), np.int64))
        path = Path(name).expanduser()
        if not path.is_file():
            raise InputError(f"Unknown voice {name!r}. Use {AUTO}, or the path of a WAV, MP3 or FLAC file to clone.")
        return clone(path, transcript, self.codec)
