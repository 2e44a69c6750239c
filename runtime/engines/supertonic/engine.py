"""One host loop for the dynamic graphs, the static ones, and those compiled for a card."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from pydantic import Field

from voxkiln.runtime.audio.samples import Audio, silence
from voxkiln.runtime.bundle.graph_spec import GraphSpec
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.bundle.probes import read_probes
from voxkiln.runtime.console import note
from voxkiln.runtime.engines import Engine, Line, Lowerable, Request, VoiceFacts
from voxkiln.runtime.engines._styles import blend, mixed
from voxkiln.runtime.engines.supertonic import files, layout
from voxkiln.runtime.engines.supertonic.chat import clean_chat, without_markup
from voxkiln.runtime.engines.supertonic.host import Host
from voxkiln.runtime.engines.supertonic.languages import LANGUAGES, UNSPECIFIED, choose_language
from voxkiln.runtime.engines.supertonic.layout import STEPS, Bucket, SupertonicDetails, smallest_bucket
from voxkiln.runtime.engines.supertonic.replay import Limits, Replay
from voxkiln.runtime.engines.supertonic.sampling import (
    BucketFeeds,
    DynamicEstimator,
    Estimator,
    StaticEstimator,
    Vocoder,
)
from voxkiln.runtime.engines.supertonic.splitting import ends_sentence, split_text
from voxkiln.runtime.engines.supertonic.styles import Style, read_style
from voxkiln.runtime.engines.supertonic.text import has_speech, is_invisible
from voxkiln.runtime.engines.supertonic.trimming import trim_quiet
from voxkiln.runtime.errors import (
    InputError,
    Unspeakable,
    name_characters,
)
from voxkiln.runtime.options import ExistingPath
from voxkiln.runtime.placement import Placement
from voxkiln.runtime.targets import Graph
from voxkiln.runtime.text.inventory import ReadingSettings
from voxkiln.runtime.text.lexicon import Lexicon
from voxkiln.runtime.verification.checks import Check


class SupertonicSettings(ReadingSettings):
    steps: int = Field(STEPS, ge=1, le=100)
    # A voice file to use in place of the bundle's voices.
    style: ExistingPath | None = None
    chat: bool = False
    trim: bool = True
    # Added to the 0.16 s that trimming leaves between two pieces.
    sentence_pause: float = Field(0.15, ge=0, le=10)
    clause_pause: float = Field(0.03, ge=0, le=10)


class SupertonicEngine(Engine[SupertonicSettings], Lowerable):
    settings_type = SupertonicSettings
    speeds = (0.7, 2.0)
    blends = True
    # Those that the makers advertise.
    expression_tags = ("<laugh>", "<breath>", "<sigh>")

    def __init__(self, bundle: Bundle, placement: Placement) -> None:
        super().__init__(bundle, placement)
        self.host = Host(bundle.file, placement.open_on_host)
        self._static, self._details = layout.is_static(bundle), SupertonicDetails.of(bundle)
        self.buckets = self._details.buckets if self._static else [layout.DYNAMIC_LIMIT]
        self._estimators: dict[Bucket, Estimator] = {}
        self._vocoders: dict[int, Vocoder] = {}

    @classmethod
    def graphs(cls, bundle: Bundle) -> tuple[str, ...]:
        return ("estimator", "vocoder")

    @classmethod
    def static_graphs(cls, bundle: Bundle) -> list[str]:
        return files.static_graphs(bundle)

    @classmethod
    def required_files(cls, bundle: Bundle) -> Iterator[str]:
        return files.required_files(bundle)

    @classmethod
    def file_checks(cls, bundle: Bundle) -> Iterator[Check]:
        return files.file_checks(bundle)

    @property
    def specs(self) -> list[GraphSpec]:
        if self._static:
            raise InputError(f"{self.bundle.folder} has static graphs. Export its source with the back end's format.")
        return [GraphSpec("estimator", layout.ESTIMATOR), GraphSpec("vocoder", layout.VOCODER, gives="waveform")]

    def exercise(self, count: int) -> Iterator[Audio]:
        probes = list(read_probes(self.bundle, "dynamic"))
        for index, (probe, voice) in enumerate(islice(zip(cycle(probes), cycle(self.voices)), count)):
            text, language = probe.inputs["text"].tolist()
            yield from self.stream(Request(text, voice, language, 1.0, index, SupertonicSettings()))

    @property
    def voices(self) -> list[str]:
        return list(self._details.voices)

    @property
    def languages(self) -> list[str]:
        return [*LANGUAGES, UNSPECIFIED]

    def about(self, voice: str) -> VoiceFacts:
        if not re.fullmatch(r"[FM]\d", voice):
            return VoiceFacts(voice)
        return VoiceFacts(voice, gender="female" if voice[0] == "F" else "male")

    def normaliser(self, request: Request[SupertonicSettings], lexicon: Lexicon | None) -> Callable[[str], str]:
        chat = request.settings.chat
        language = choose_language(request.language, without_markup(request.text) if chat else request.text)
        request.carried["language"] = language
        normalise = super().normaliser(replace(request, language=language), lexicon)
        return (lambda text: normalise(clean_chat(text, language))) if chat else normalise

    def read(self, request: Request[SupertonicSettings]) -> Iterator[Line]:
        (line,) = super().read(request)
        if has_speech(text := self._readable(line.words, request.settings)):
            yield Line(text)

    def stream(self, request: Request[SupertonicSettings]) -> Iterator[Audio]:
        settings, geometry = request.settings, self.host.geometry
        if self._static and settings.steps != STEPS:
            message = f"Static graphs are made for {STEPS} steps. For steps={settings.steps}, use format=onnx."
            raise InputError(message, field="steps")
        style = self._style(request.voice, settings.style)
        language, pause = request.carried.get("language") or choose_language(request.language, request.text), 0.0
        load = self.host.load(self.buckets, language, style, request.speed)
        pieces = (piece for line in self.read(request) for piece in split_text(line.words, load))
        for piece in filter(has_speech, pieces):
            ids = self.host.indexer.ids(piece, language)
            samples = self.host.samples(ids, style, request.speed)
            frames = geometry.frames(samples)
            bucket = smallest_bucket(self.buckets, len(ids), frames)
            if bucket is None:
                raise InputError(f"{piece!r} alone takes {len(ids)} tokens and {frames} frames, which no bucket holds.")
            noise, condition = geometry.noise(request.noise, frames), self.host.condition(ids, style)
            latent = self._estimator(bucket).trajectory(noise, condition, settings.steps)[-1]
            audio = self._vocoder(bucket)(latent)[:samples]
            audio = trim_quiet(audio, geometry.sample_rate) if settings.trim else audio
            yield np.concatenate([silence(pause, geometry.sample_rate), audio])
            pause = settings.sentence_pause if ends_sentence(piece) else settings.clause_pause

    def checks(self) -> Iterator[Check]:
        limits, rounded = Limits.of(self.bundle), self.placement.quantises
        for bucket in self.buckets:
            estimator, vocoder = self._estimator(bucket), self._vocoder(bucket)
            for probe in read_probes(self.bundle, layout.probe_group(self.bundle, bucket)):
                replay = Replay(probe, self.placement.name, limits)
                yield from replay.host(self.host)
                yield from (replay.quantised_estimator if rounded("estimator") else replay.float_estimator)(estimator)
                yield from (replay.quantised_vocoder if rounded("vocoder") else replay.float_vocoder)(vocoder)
                if not (rounded("estimator") or rounded("vocoder")):
                    yield from replay.float_utterance(estimator, vocoder)

    @classmethod
    def probed_speech(cls, bundle: Bundle) -> dict[str, Audio]:
        groups = sorted({name.split("/")[1] for name in bundle.manifest.files if name.startswith("probes/")})
        return {probe.name: probe.outputs["audio"] for group in groups for probe in read_probes(bundle, group)}

    def _readable(self, text: str, settings: SupertonicSettings) -> str:
        """Text of which the model knows every character."""
        absent = self.host.indexer.unknown(text)
        if visible := [character for character in absent if not is_invisible(character)]:
            problem = f"The model has no token for {name_characters(visible)}"
            if settings.unknown_characters == "refuse":
                word = next((word for word in text.split() if visible[0] in word), text)[:40]
                raise Unspeakable(f"{problem}, as in {word!r}. Change the text, or add unknown_characters=skip.")
            note(f"  {problem}; left out")
        # A space, so that the words on either side do not become one.
        return text.translate({ord(character): " " if character in visible else None for character in absent})

    def _style(self, voice: str | None, file: Path | None) -> Style:
        if file is not None:
            if voice is not None:
                raise InputError(f"Both voice {voice} and style={file.name} were given. Leave one out.")
            return read_style(file)
        shares = blend(voice or self.voices[0], self.voices)
        styles = {name: read_style(self.bundle.file(files.voice_file(name))) for name in shares}
        return Style(mixed(shares, lambda name: styles[name].ttl), mixed(shares, lambda name: styles[name].dp))

    def _estimator(self, bucket: Bucket) -> Estimator:
        if bucket not in self._estimators:
            if self._static:
                rotary = self.placement.open_on_host(self.bundle.file(f"{bucket.rotary}.onnx"))
                feeds = BucketFeeds(bucket, rotary, np.load(self.bundle.file(layout.TIME_TABLE), allow_pickle=False))
                self._estimators[bucket] = StaticEstimator(self._open("estimator", f"{bucket.estimator}.onnx"), feeds)
            else:
                self._estimators[bucket] = DynamicEstimator(self._open("estimator", layout.ESTIMATOR))
        return self._estimators[bucket]

    def _vocoder(self, bucket: Bucket) -> Vocoder:
        if bucket.frames not in self._vocoders:
            name, frames = (f"{bucket.vocoder}.onnx", bucket.frames) if self._static else (layout.VOCODER, None)
            self._vocoders[bucket.frames] = Vocoder(self._open("vocoder", name), self.host.geometry, frames)
        return self._vocoders[bucket.frames]

    def _open(self, graph: str, file: str) -> Graph:
        return self.placement.load(self.bundle, GraphSpec(graph, file))
