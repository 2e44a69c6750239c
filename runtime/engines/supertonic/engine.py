"""One host loop for the dynamic graphs, the static ones, and those compiled for a card."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np

from voxkiln.runtime.audio.samples import Audio, silence
from voxkiln.runtime.blending import blend, mixed
from voxkiln.runtime.bundle.graph_spec import GraphSpec
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.engines import Engine, Request
from voxkiln.runtime.engines.supertonic import layout
from voxkiln.runtime.engines.supertonic.host import Floats, Host
from voxkiln.runtime.engines.supertonic.languages import choose_language
from voxkiln.runtime.engines.supertonic.layout import STEPS, Bucket, SupertonicDetails, smallest_bucket
from voxkiln.runtime.engines.supertonic.reader import SupertonicReader, SupertonicSettings
from voxkiln.runtime.engines.supertonic.sampling import (
    BucketFeeds,
    DynamicEstimator,
    Estimator,
    StaticEstimator,
    Vocoder,
)
from voxkiln.runtime.engines.supertonic.splitting import ends_sentence, split_text
from voxkiln.runtime.engines.supertonic.styles import Style, read_style
from voxkiln.runtime.engines.supertonic.text import has_speech
from voxkiln.runtime.engines.supertonic.trimming import trim_quiet
from voxkiln.runtime.errors import (
    InputError,
)
from voxkiln.runtime.placement import Placement
from voxkiln.runtime.targets import Graph


class SupertonicEngine(Engine[SupertonicSettings]):
    def __init__(self, bundle: Bundle, placement: Placement) -> None:
        super().__init__(bundle, placement)
        self.host = Host(bundle.file, placement.open_on_host)
        self._static, details = layout.is_static(bundle), SupertonicDetails.of(bundle)
        self.reader = SupertonicReader(details.voices, self.host.indexer)
        self.buckets = details.buckets if self._static else [layout.DYNAMIC_LIMIT]

    def sentence_pause(self, request: Request[SupertonicSettings]) -> float:
        return request.settings.sentence_pause

    def stream(self, request: Request[SupertonicSettings]) -> Iterator[Audio]:
        settings, geometry = request.settings, self.host.geometry
        if self._static and settings.steps != STEPS:
            message = f"Static graphs are made for {STEPS} steps. For steps={settings.steps}, use format=onnx."
            raise InputError(message, field="steps")
        style = self._style(request.voice, settings.style)
        chosen = request.carried.get(f"language for {request.language}")
        language, pause = chosen or choose_language(request.language, request.text), 0.0
        load = self.host.load(self.buckets, language, style, request.speed)
        pieces = (piece for line in self.reader.read(request) for piece in split_text(line.words, load))
        for piece in filter(has_speech, pieces):
            ids = self.host.indexer.ids(piece, language)
            samples = self.host.samples(ids, style, request.speed)
            frames = geometry.frames(samples)
            bucket = smallest_bucket(self.buckets, len(ids), frames)
            if bucket is None:
                size = f"{len(ids)} tokens and {frames} frames"
                raise InputError(
                    f"{piece!r} alone takes {size}, which no bucket holds. Shorten it.",
                    command_line=" Or build larger buckets=.",
                )
            noise, condition = geometry.noise(request.noise, frames), self.host.condition(ids, style)
            latent = self.estimator(bucket).trajectory(noise, condition, settings.steps)[-1]
            audio = self.vocoder(bucket)(latent)[:samples]
            audio = trim_quiet(audio, geometry.sample_rate) if settings.trim else audio
            yield np.concatenate([silence(pause, geometry.sample_rate), audio])
            pause = settings.sentence_pause if ends_sentence(piece) else settings.clause_pause

    def _style(self, voice: str | None, file: Path | None) -> Style:
        if file is not None:
            if voice is not None:
                raise InputError(f"Both voice {voice} and style={file.name} were given. Leave one out.")
            return read_style(file)
        shares = blend(voice or self.reader.voices[0], self.reader.voices)
        styles = {name: read_style(self.bundle.file(layout.voice_file(name))) for name in shares}
        return Style(mixed(shares, lambda name: styles[name].ttl), mixed(shares, lambda name: styles[name].dp))

    def estimator(self, bucket: Bucket) -> Estimator:
        if not self._static:
            return DynamicEstimator(self._open("estimator", layout.ESTIMATOR))
        rotary = self.placement.load(self.bundle, GraphSpec("rotary", f"{bucket.rotary}.onnx", "host"))
        feeds = BucketFeeds(bucket, rotary, self._time_table)
        return StaticEstimator(self._open("estimator", f"{bucket.estimator}.onnx"), feeds)

    def vocoder(self, bucket: Bucket) -> Vocoder:
        file, frames = (f"{bucket.vocoder}.onnx", bucket.frames) if self._static else (layout.VOCODER, None)
        return Vocoder(self._open("vocoder", file), self.host.geometry, frames)

    @cached_property
    def _time_table(self) -> Floats:
        return np.asarray(np.load(self.bundle.file(layout.TIME_TABLE), allow_pickle=False))

    def _open(self, graph: str, file: str) -> Graph:
        return self.placement.load(self.bundle, GraphSpec(graph, file))
