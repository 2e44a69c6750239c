"""OpenAI's six audio formats and the telephone's two, encoded piece by piece."""

import io
import tempfile
import threading
from dataclasses import dataclass, field
from typing import IO, cast

import av
import numpy as np
import soxr

from voxkiln.runtime.audio.samples import Audio
from voxkiln.runtime.audio.writing import MPEG_RATES, SYNTHETIC, TELEPHONE_RATE

# A larger reply is kept on disk until its client has read it. This is about a minute and a half of WAV.
_MOST_BYTES_IN_MEMORY = 4 << 20


@dataclass(frozen=True)
class Format:
    media_type: str
    container: str
    codec: str
    # The sample rates that the format allows. Empty means any rate.
    rates: tuple[int, ...] = ()
    # Fast encoder settings at generous bit rates, since encoding competes with the model for the processor.
    codec_options: dict[str, str] = field(default_factory=dict)
    container_options: dict[str, str] = field(default_factory=dict)
    # A format without a header has one rate that clients assume, unless they ask for another.
    usual_rate: int | None = None

    def rate_for(self, model_rate: int) -> int:
        fitting = next((rate for rate in self.rates if rate >= model_rate), max(self.rates, default=model_rate))
        return self.usual_rate or fitting


FORMATS = {
    "mp3": Format("audio/mpeg", "mp3", "libmp3lame", MPEG_RATES, {"b": "96k", "compression_level": "7"}),
    "opus": Format(
        "audio/ogg",
        "ogg",
        "libopus",
        (8000, 12000, 16000, 24000, 48000),
        {"b": "64k", "application": "lowdelay", "compression_level": "1"},
        # In microseconds. A page is held back until it is full.
        {"page_duration": "100000"},
    ),
    # It has no place of its own for a tag, and Firefox refuses it with an ID3 tag in front.
    "aac": Format("audio/aac", "adts", "aac", MPEG_RATES, {"b": "96k", "aac_coder": "fast", "aac_pns": "0"}),
    "flac": Format("audio/flac", "flac", "flac", container_options={"metadata_header_padding": "0"}),
    "wav": Format("audio/wav", "wav", "pcm_s16le"),
    "pcm": Format("audio/pcm", "s16le", "pcm_s16le", usual_rate=24000),
    "mulaw": Format("audio/PCMU", "mulaw", "pcm_mulaw", usual_rate=TELEPHONE_RATE),
    "alaw": Format("audio/PCMA", "alaw", "pcm_alaw", usual_rate=TELEPHONE_RATE),
}


class _Pipe(io.BytesIO):
    """Muxers go back to put the length in the header, unless they cannot seek."""

    def seekable(self) -> bool:
        return False


class Encoder:
    """Encodes mono audio. Without `streaming`, all bytes come from `read`, and the header holds the length."""

    def __init__(self, format: Format, model_rate: int, rate: int | None = None, *, streaming: bool) -> None:
        self.rate = rate or format.rate_for(model_rate)
        self._resampler = soxr.ResampleStream(model_rate, self.rate, 1) if self.rate != model_rate else None
        self._streaming = streaming
        self._output: IO[bytes] = _Pipe() if streaming else tempfile.SpooledTemporaryFile(_MOST_BYTES_IN_MEMORY)  # noqa: SIM115
        # `bitexact` leaves out version tags and random serial numbers, so a seed fixes the bytes.
        options = {"fflags": "+bitexact", "flush_packets": "1" if streaming else "0", **format.container_options}
        self._container = av.open(self._output, "w", format.container, container_options=options)
        self._container.metadata["comment"] = SYNTHETIC
        stream = self._container.add_stream(format.codec, self.rate, dict(format.codec_options), layout="mono")
        self._stream = cast(av.AudioStream, stream)
        self._samples = 0
        # A request that is cancelled closes this while another thread may still be inside FFmpeg.
        self._lock, self._closed = threading.RLock(), False

    def add(self, audio: Audio) -> bytes:
        with self._lock:
            if self._closed:
                return b""
            self._encode(self._resampler.resample_chunk(audio) if self._resampler else audio)
            return self._take() if self._streaming else b""

    def finish(self) -> int:
        """Flush the encoder, and return how many bytes are left for `read`."""
        with self._lock:
            if self._closed:
                return 0
            if self._resampler:
                self._encode(self._resampler.resample_chunk(np.zeros(0, np.float32), last=True))
            self._container.mux(self._stream.encode(None))
            self._container.close()
            size = self._output.seek(0, io.SEEK_END)
            self._output.seek(0)
            return size

    def read(self, most_bytes: int) -> bytes:
        return self._output.read(most_bytes)

    def close(self) -> None:
        with self._lock, self._output:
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
        self._output.seek(0)
        content = self._output.read()
        self._output.seek(0)
        self._output.truncate()
        return content
