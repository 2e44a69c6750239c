"""OpenAI's six audio formats, encoded piece by piece."""

import io
import threading
from dataclasses import dataclass, field
from typing import cast

import av
import numpy as np
import soxr

from voxkiln.runtime.audio.samples import Audio

_MPEG_RATES = (16000, 22050, 24000, 32000, 44100, 48000)


@dataclass(frozen=True)
class Format:
    media_type: str
    container: str
    codec: str
    # The rates that it can hold, if not all.
    rates: tuple[int, ...] = ()
    # The encoders' quicker settings, with bits to spare, since encoding takes the processor from the model.
    codec_options: dict[str, str] = field(default_factory=dict)
    container_options: dict[str, str] = field(default_factory=dict)

    def rate_for(self, sample_rate: int) -> int:
        return next((rate for rate in self.rates if rate >= sample_rate), max(self.rates, default=sample_rate))


FORMATS = {
    "mp3": Format("audio/mpeg", "mp3", "libmp3lame", _MPEG_RATES, {"b": "96k", "compression_level": "7"}),
    "opus": Format(
        "audio/ogg",
        "ogg",
        "libopus",
        (16000, 24000, 48000),
        {"b": "64k", "application": "lowdelay", "compression_level": "1"},
        # In microseconds. A page is held back until it is full.
        {"page_duration": "100000"},
    ),
    "aac": Format("audio/aac", "adts", "aac", _MPEG_RATES, {"b": "96k", "aac_coder": "fast", "aac_pns": "0"}),
    "flac": Format("audio/flac", "flac", "flac", container_options={"metadata_header_padding": "0"}),
    "wav": Format("audio/wav", "wav", "pcm_s16le"),
    "pcm": Format("audio/pcm", "s16le", "pcm_s16le", (24000,)),
}


class _Pipe(io.BytesIO):
    """Muxers go back to put the length in the header, unless they cannot seek."""

    def seekable(self) -> bool:
        return False


class Encoder:
    """Mono audio. Unless `streaming`, every byte comes from `finish`, and the header holds the length."""

    def __init__(self, format: Format, sample_rate: int, *, streaming: bool) -> None:
        self.rate = format.rate_for(sample_rate)
        self._resampler = soxr.ResampleStream(sample_rate, self.rate, 1) if self.rate != sample_rate else None
        self._output = _Pipe() if streaming else io.BytesIO()
        # `bitexact` leaves out version tags and random serial numbers, so a seed fixes the bytes.
        options = {"fflags": "+bitexact", "flush_packets": "1" if streaming else "0", **format.container_options}
        self._container = av.open(self._output, "w", format.container, container_options=options)
        stream = self._container.add_stream(format.codec, self.rate, dict(format.codec_options), layout="mono")
        self._stream = cast(av.AudioStream, stream)
        self._samples = 0
        # A request that is cancelled closes this while another thread may still be inside FFmpeg.
        self._lock, self._closed = threading.RLock(), False

    def add(self, audio: Audio) -> bytes:
        with self._lock:
            if not self._closed:
                self._encode(self._resampler.resample_chunk(audio) if self._resampler else audio)
            return b"" if self._output.seekable() else self._take()

    def finish(self) -> bytes:
        with self._lock:
            if not self._closed:
                if self._resampler:
                    self._encode(self._resampler.resample_chunk(np.zeros(0, np.float32), last=True))
                self._container.mux(self._stream.encode(None))
                self.close()
            return self._take()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._container.close()

    def _encode(self, audio: Audio) -> None:
        if len(audio):
            whole_numbers = np.rint(audio.clip(-1, 1) * 32767).astype(np.int16)
            frame = av.AudioFrame.from_ndarray(whole_numbers[None], "s16", "mono")
            frame.sample_rate, frame.pts = self.rate, self._samples
            self._samples += len(audio)
            self._container.mux(self._stream.encode(frame))

    def _take(self) -> bytes:
        content = self._output.getvalue()
        self._output.seek(0)
        self._output.truncate()
        return content
