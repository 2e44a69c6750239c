"""Reading, resampling and writing mono float audio."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

from voxkiln.runtime.errors import InputError
from voxkiln.runtime.storage import replacing

Audio = NDArray[np.float32]
# Peak level below which a clip holds nothing to hear: -60 dBFS.
SILENCE = 1e-3
WRITABLE_SUFFIXES = (".wav", ".flac", ".ogg", ".mp3")


def read_audio(path: Path) -> tuple[Audio, int]:
    """Mono samples and their rate."""
    try:
        channels, sample_rate = soundfile.read(path, dtype="float32", always_2d=True)
    except soundfile.LibsndfileError as error:
        raise unreadable(path, error) from None
    mono: Audio = channels.mean(axis=1)
    energies = np.square(channels).sum(axis=0)
    # Channels wired in opposite phase cancel when mixed, so keep the louder one.
    if np.square(mono).sum() < 0.1 * energies.mean():
        mono = np.ascontiguousarray(channels[:, energies.argmax()])
    return mono, sample_rate


def seconds_in(path: Path) -> float:
    """A file's length, from its header."""
    try:
        return float(soundfile.info(path).duration)
    except soundfile.LibsndfileError as error:
        raise unreadable(path, error) from None


def unreadable(path: Path, error: soundfile.LibsndfileError) -> InputError:
    cause = error.error_string.rstrip(".") if path.is_file() else "no such file"
    return InputError(f"{path.name} is not readable audio ({cause}). Save it as WAV, FLAC, OGG or MP3.")


def resample(audio: Audio, source_rate: int, rate: int) -> Audio:
    return audio if source_rate == rate else np.asarray(soxr.resample(audio, source_rate, rate), np.float32)


def silence(seconds: float, sample_rate: int) -> Audio:
    return np.zeros(round(seconds * sample_rate), np.float32)


def fault_in(audio: Audio) -> str | None:
    """Why this cannot be speech, if it plainly cannot."""
    if not np.isfinite(audio).all():
        return "the audio has samples that are not finite"
    if np.abs(audio).max(initial=0) < SILENCE:
        return "the audio is silent"
    return None


def write_audio(path: Path, audio: Audio, sample_rate: int) -> None:
    write_pieces(path, [audio], sample_rate)


def write_pieces(path: Path, pieces: Iterable[Audio], sample_rate: int) -> float:
    """Write as the pieces arrive, in the format that the suffix names. Returns the seconds written."""
    if path.suffix.lower() not in WRITABLE_SUFFIXES or path.is_dir():
        raise InputError(f"Cannot write audio to {path}. Name a file ending in {', '.join(WRITABLE_SUFFIXES)}.")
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
