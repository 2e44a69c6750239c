"""Reading and writing mono float audio."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from voxkiln.runtime.audio.samples import Audio
from voxkiln.runtime.errors import InputError, first_line
from voxkiln.runtime.storage import replacing, require_utf8

# Over all channels: 12 minutes of stereo at 48 kHz. Silence compresses so well that a file's size says nothing.
MOST_SAMPLES = 70_000_000
WRITABLE_SUFFIXES = (".wav", ".flac", ".ogg", ".mp3")
READABLE_SUFFIXES = (*WRITABLE_SUFFIXES, ".m4a", ".opus", ".aiff", ".aif")


def read_channels(path: Path) -> tuple[Audio, int]:
    """Samples as [time, channel], and their rate."""
    if _is_mp4(path):
        with _mp4_track(path) as track:
            from av import AudioResampler

            as_float = AudioResampler(format="fltp")
            parts, samples = [], 0
            for part in (part for frame in track.container.decode(track) for part in as_float.resample(frame)):
                parts.append(part.to_ndarray())
                _check_size(path, samples := samples + parts[-1].size)
            return np.concatenate(parts, axis=1, dtype=np.float32).T, track.rate
    with _sound_file(path) as file:
        _check_size(path, file.frames * file.channels)
        return file.read(dtype="float32", always_2d=True), file.samplerate


def _check_size(path: Path, samples: int) -> None:
    if samples > MOST_SAMPLES:
        raise InputError(f"{path.name} decodes to over {MOST_SAMPLES:,} samples, which is the limit. Split it.")


def read_audio(path: Path) -> tuple[Audio, int]:
    """Mono samples and their rate."""
    channels, sample_rate = read_channels(path)
    if channels.shape[1] == 1:
        return channels[:, 0], sample_rate
    mono: Audio = channels.mean(axis=1)
    energies = np.square(channels).sum(axis=0)
    # Channels wired in opposite phase cancel when mixed, so keep the louder one.
    if np.square(mono).sum() < 0.1 * energies.mean():
        mono = np.ascontiguousarray(channels[:, energies.argmax()])
    return mono, sample_rate


def seconds_in(path: Path) -> float:
    """A file's length, from its header."""
    if _is_mp4(path):
        with _mp4_track(path) as track:
            return float((track.duration or 0) * track.time_base)
    with _sound_file(path) as file:
        return float(file.frames / file.samplerate)


@contextmanager
def _sound_file(path: Path) -> Iterator[soundfile.SoundFile]:
    require_utf8(path)
    try:
        with soundfile.SoundFile(path) as file:
            yield file
    except soundfile.LibsndfileError as error:
        raise _unreadable(path, error.error_string) from None


def _is_mp4(path: Path) -> bool:
    """By content, since phones' recordings get renamed to .wav."""
    try:
        with path.open("rb") as file:
            return file.read(8)[4:] == b"ftyp"
    except OSError:
        return False


@contextmanager
def _mp4_track(path: Path) -> Iterator[Any]:
    try:
        import av
    except ImportError:
        raise InputError(f"{path.name} is M4A, which needs PyAV: pip install av") from None
    try:
        # With the format fixed, FFmpeg cannot take the file for a playlist of other files.
        with path.open("rb") as file, av.open(file, "r", format="mp4") as container:
            yield container.streams.audio[0]
    except (av.FFmpegError, IndexError, ValueError) as error:
        raise _unreadable(path, getattr(error, "strerror", None) or first_line(error)) from None


def _unreadable(path: Path, cause: str) -> InputError:
    cause = cause.rstrip(".") if path.is_file() else "no such file"
    return InputError(f"{path.name} is not readable audio ({cause}). Save it as WAV, FLAC, OGG, MP3 or M4A.")


def write_audio(path: Path, audio: Audio, sample_rate: int) -> None:
    write_pieces(path, [audio], sample_rate)


def check_writable(path: Path) -> None:
    if path.suffix.lower() not in WRITABLE_SUFFIXES or path.is_dir():
        raise InputError(f"Cannot write audio to {path}. Name a file ending in {', '.join(WRITABLE_SUFFIXES)}.")
    if blocking := next((folder for folder in path.parents if folder.is_file()), None):
        raise InputError(f"Cannot write audio to {path}, since {blocking} is a file. Choose another name.")


def write_pieces(path: Path, pieces: Iterable[Audio], sample_rate: int) -> float:
    """Write as the pieces arrive, in the format that the suffix names. Returns the seconds written."""
    check_writable(path)
    with replacing(path) as scratch:
        # Python's error for a folder that cannot be written to is clearer than libsndfile's.
        scratch.touch()
        try:
            with soundfile.SoundFile(scratch, "w", sample_rate, channels=1) as file:
                for piece in pieces:
                    file.write(piece.clip(-1, 1))
                return float(file.frames / sample_rate)
        except soundfile.LibsndfileError as error:
            raise OSError(f"Cannot write {path}: {error.error_string} Is the disk full?") from None
