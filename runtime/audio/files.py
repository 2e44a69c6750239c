"""Reading and writing mono float audio."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from voxkiln.runtime.audio.samples import Audio
from voxkiln.runtime.audio.writing import AudioFile
from voxkiln.runtime.errors import InputError, first_line
from voxkiln.runtime.storage import require_utf8

# Samples in all channels: 12 minutes of stereo at 48 kHz. A file's size is no guide, since silence compresses well.
MOST_SAMPLES = 70_000_000
# Telephone audio has no header, so its suffix gives FFmpeg's name for its format, and its sample rate.
_HEADERLESS = {
    ".sln16": ("s16le", 16_000),
    ".g722": ("g722", None),
    ".sln": ("s16le", 8000),
    **dict.fromkeys((".ulaw", ".ul"), ("mulaw", 8000)),
    **dict.fromkeys((".alaw", ".al"), ("alaw", 8000)),
    ".g729": ("g729", None),
    ".gsm": ("gsm", None),
}
# The suffixes by which a file is taken for audio. Any other file is read too, if it is named in full.
READABLE_SUFFIXES = (
    *(".wav", ".flac", ".ogg", ".mp3"),
    *(".m4a", ".opus", ".aiff", ".aif", ".webm", ".aifc", ".caf", ".w64", ".rf64", ".au", ".snd", ".sph", ".wv"),
    *(".ape", ".tta", ".mka", ".aac", ".wma", ".ac3", ".mp2", ".spx", ".3gp", ".amr", *_HEADERLESS),
)
VIDEO_SUFFIXES = (".mp4", ".mov", ".mkv", ".avi", ".m4b")
# Containers that libsndfile cannot read, by their first bytes, since phones and browsers may name them .wav.
_CONTAINERS = {
    rb"....(?:ftyp|moov|wide)": "mp4",
    rb"\x1aE\xdf\xa3": "matroska",
    rb"RIFF....AVI ": "avi",
    rb"G.{187}G": "mpegts",
}
# FFmpeg recognises the other formats itself.
_PROBED = "a format that libsndfile lacks"
# libsndfile's words for a format, or an encoding within one, that it does not know.
_UNKNOWN_TO_LIBSNDFILE = re.compile("not recognised|unimplemented|unsupported|'fmt ' chunk", re.IGNORECASE)
# These formats are lists of other files or addresses, which reading a recording must never open.
_PLAYLISTS = {"concat", "hls", "dash", "imf", "sdp", "rtp", "rtsp", "sap", "vobsub", "image2", "lavfi"}
# A program that writes to a pipe cannot go back to fill in the length, and writes at least these values instead.
_UNKNOWN_FRAMES, _UNKNOWN_BYTES = 1 << 60, 0x7FFF0000
_CUT_OFF = re.compile(r"^ *(?:data|SSND) *: (\d+) \(should be (\d+)\)", re.MULTILINE)
BLOCK_FRAMES = 1 << 18
# A peak this many times the 99th percentile of the samples is file damage, not sound.
LARGEST_PEAK_RATIO = 1000


class _UnseekableSoundFile(soundfile.SoundFile):  # type: ignore[misc]
    def seekable(self) -> bool:
        """Otherwise soundfile seeks after each read, which garbles an MP3 there."""
        return False


def read_blocks(path: Path) -> Iterator[tuple[Audio, int]]:
    """A file of any length, or a video's sound, in blocks of [time, channel], each with the sample rate."""
    if container := _container(path):
        with _audio_track(path, container) as track:
            from av import AudioResampler

            as_float = AudioResampler("fltp", track.layout, rate := track.rate, BLOCK_FRAMES)
            for frame in chain(track.container.decode(track), [None]):
                yield from ((np.asarray(part.to_ndarray().T, np.float32), rate) for part in as_float.resample(frame))
        return
    with _sound_file(path) as file:
        if (sizes := _CUT_OFF.search(file.extra_info)) and int(sizes[2]) + 64 < int(sizes[1]) < _UNKNOWN_BYTES:
            raise InputError(
                f"{path.name} is cut off at {int(sizes[2]) / int(sizes[1]):.0%} of its length. Copy it again."
            )
        while len(block := file.read(BLOCK_FRAMES, "float32", always_2d=True)):
            yield block, file.samplerate


def read_channels(path: Path) -> tuple[Audio, int]:
    """Samples as [time, channel], and their rate."""
    blocks, samples, rate = [], 0, 0
    for block, rate in read_blocks(path):  # noqa: B007
        blocks.append(block)
        if (samples := samples + block.size) > MOST_SAMPLES:
            raise InputError(f"{path.name} decodes to over {MOST_SAMPLES:,} samples, which is the limit. Split it.")
    if not blocks:
        raise InputError(f"{path.name} has no samples, so the audio is silent.")
    channels = np.concatenate(blocks)
    if 1 < (peak := np.abs(channels).max()) < np.inf and peak > LARGEST_PEAK_RATIO * np.percentile(
        np.abs(channels[channels != 0]), 99
    ):
        raise InputError(f"{path.name} has a sample of {peak:.0e}, which is damage and not sound. Export it again.")
    return channels, rate


def read_audio(path: Path) -> tuple[Audio, int]:
    """Mono samples and their rate."""
    channels, sample_rate = read_channels(path)
    return as_mono(channels), sample_rate


def as_mono(channels: Audio) -> Audio:
    if channels.shape[1] == 1:
        return channels[:, 0]
    mono: Audio = channels.mean(axis=1)
    energies = np.square(channels).sum(axis=0)
    # Channels wired in opposite phase cancel when mixed, so keep the louder one.
    if np.square(mono).sum() < 0.1 * energies.mean():
        mono = np.ascontiguousarray(channels[:, energies.argmax()])
    return mono


def seconds_in(path: Path) -> float:
    if (stated := stated_seconds(path)) is not None:
        return stated
    channels, rate = read_channels(path)
    return len(channels) / rate


def stated_seconds(path: Path) -> float | None:
    """A file's length, if its header has it."""
    if container := _container(path):
        with _audio_track(path, container) as track:
            return float(track.duration * track.time_base) if track.duration else None
    with _sound_file(path) as file:
        return float(file.frames / file.samplerate)


@contextmanager
def _sound_file(path: Path) -> Iterator[soundfile.SoundFile]:
    require_utf8(path)
    try:
        with _UnseekableSoundFile(path) as file:
            yield file
    except soundfile.LibsndfileError as error:
        raise _unreadable(path, error.error_string) from None


def _container(path: Path) -> str | None:
    """FFmpeg's name for the file's container, or None if libsndfile can read the file."""
    if not path.is_file() or not path.stat().st_size:
        return None
    with path.open("rb") as file:
        start = file.read(200)
    if path.suffix.lower() in _HEADERLESS and not start.startswith(b"RIFF"):
        return _HEADERLESS[path.suffix.lower()][0]
    if named := next((name for pattern, name in _CONTAINERS.items() if re.match(pattern, start, re.DOTALL)), None):
        return named
    require_utf8(path)
    try:
        with soundfile.SoundFile(path) as sound:
            return "flac" if sound.format == "FLAC" and sound.frames > _UNKNOWN_FRAMES else None
    except soundfile.LibsndfileError as error:
        return _PROBED if _UNKNOWN_TO_LIBSNDFILE.search(error.error_string) else None


@contextmanager
def _audio_track(path: Path, container: str) -> Iterator[Any]:
    try:
        import av
    except ImportError:
        raise _unreadable(path, f"{container} needs PyAV: pip install av") from None
    options = {"protocol_whitelist": "none", "format_whitelist": ",".join(av.formats_available - _PLAYLISTS)}
    headerless, rate = _HEADERLESS.get(path.suffix.lower(), (None, None))
    if rate and container == headerless:
        options["sample_rate"] = str(rate)
    try:
        with (
            path.open("rb") as file,
            av.open(file, "r", None if container == _PROBED else container, container_options=options) as opened,
        ):
            if not opened.streams.audio or not opened.streams.audio[0].codec_context:
                raise _unreadable(path, "it has no audio track")
            yield opened.streams.audio[0]
    except (av.FFmpegError, ValueError, OSError) as error:
        raise _unreadable(path, getattr(error, "strerror", None) or first_line(error)) from None


def _unreadable(path: Path, cause: str) -> InputError:
    cause = cause.rstrip(".") if path.is_file() else "no such file"
    return InputError(f"{path.name} is not readable audio ({cause}). Save it as WAV, FLAC, OGG, MP3 or M4A.")


def write_audio(path: Path, audio: Audio, sample_rate: int) -> None:
    """Write audio that may be a recording, and so is not tagged as synthetic."""
    AudioFile.named(path).write([audio], sample_rate, comment=None)
