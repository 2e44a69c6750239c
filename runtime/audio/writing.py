"""Write mono audio to a file or a pipe, as its pieces arrive."""

import io
import struct
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Self

import numpy as np
import soundfile

from voxkiln.runtime.audio.samples import Audio
from voxkiln.runtime.errors import InputError, unknown
from voxkiln.runtime.storage import replacing

# The comment in every file of speech whose format has a place for one. Some models' licences require it.
SYNTHETIC = "Synthetic speech, made by a text-to-speech model with voxkiln"
TELEPHONE_RATE, LOWEST_RATE, HIGHEST_RATE = 8000, 8000, 96_000
MPEG_RATES = (8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000)


@dataclass(frozen=True)
class FileFormat:
    # The first is the usual one.
    suffixes: tuple[str, ...]
    # libsndfile's names. A RAW file has no header, and so no tag.
    container: str
    encoding: str
    # The sample rate, unless another is asked for. None is the model's own.
    usual_rate: int | None = None


FILE_FORMATS = {
    "wav": FileFormat((".wav",), "WAV", "PCM_16"),
    "flac": FileFormat((".flac",), "FLAC", "PCM_16"),
    "ogg": FileFormat((".ogg",), "OGG", "VORBIS"),
    "mp3": FileFormat((".mp3",), "MP3", "MPEG_LAYER_III"),
    "pcm": FileFormat((".pcm",), "RAW", "PCM_16"),
    # Asterisk knows these two by their first suffix.
    "mulaw": FileFormat((".ulaw", ".mulaw"), "RAW", "ULAW", TELEPHONE_RATE),
    "alaw": FileFormat((".alaw",), "RAW", "ALAW", TELEPHONE_RATE),
    "wav-mulaw": FileFormat((".wav",), "WAV", "ULAW", TELEPHONE_RATE),
    "wav-alaw": FileFormat((".wav",), "WAV", "ALAW", TELEPHONE_RATE),
}


def file_format(name: str) -> FileFormat:
    if name not in FILE_FORMATS:
        raise unknown("format", name, FILE_FORMATS)
    return FILE_FORMATS[name]


@dataclass(frozen=True)
class AudioFile:
    path: Path
    format: FileFormat

    @classmethod
    def named(cls, path: Path, format: str | None = None) -> Self:
        """Refuse a path that cannot be written. In a .wav file, the formats mulaw and alaw mean that kind of WAV."""
        suffix, kinds = path.suffix.lower(), [*FILE_FORMATS.values()]
        if format:
            kinds = [file_format(format), FILE_FORMATS.get(f"wav-{format}", FILE_FORMATS[format])]
        if not (fitting := [kind for kind in kinds if suffix in kind.suffixes]) or path.is_dir():
            endings = ", ".join(dict.fromkeys(kind.suffixes[0] for kind in kinds))
            raise InputError(f"Cannot write {format or 'audio'} to {path}. Name a file ending in {endings}.")
        if blocking := next((folder for folder in path.parents if folder.is_file()), None):
            raise InputError(f"Cannot write audio to {path}, since {blocking} is a file. Choose another name.")
        return cls(path, fitting[0])

    def write(self, pieces: Iterable[Audio], sample_rate: int, comment: str | None = SYNTHETIC) -> float:
        """Returns the seconds written."""
        container, encoding = self.format.container, self.format.encoding
        if container == "MP3" and sample_rate not in MPEG_RATES:
            rates = ", ".join(map(str, MPEG_RATES))
            raise InputError(f"MP3 has no sample rate of {sample_rate}. Use sample_rate= with one of {rates}.")
        with replacing(self.path) as scratch:
            # Python's error for a folder that cannot be written to is clearer than libsndfile's.
            scratch.touch()
            try:
                endian = "LITTLE" if container == "RAW" else None
                with soundfile.SoundFile(scratch, "w", sample_rate, 1, encoding, endian, container) as file:
                    if comment and container != "RAW":
                        file.comment = comment
                    for piece in pieces:
                        file.write(piece.clip(-1, 1))
                    return float(file.frames / sample_rate)
            except soundfile.LibsndfileError as error:
                raise OSError(f"Cannot write {self.path}: {error.error_string} Is the disk full?") from None

    def read(self, sample_rate: int) -> Audio:
        """A file that `write` made. The rate is for a file that has no header."""
        layout = {"samplerate": sample_rate, "channels": 1, "subtype": self.format.encoding, "endian": "LITTLE"}
        given = layout | {"format": "RAW"} if self.format.container == "RAW" else {}
        return np.asarray(soundfile.read(self.path, dtype="float32", **given)[0])


@dataclass(frozen=True)
class AudioPipe:
    """Sends each piece on at once, so that a player at the other end starts before the text has ended."""

    stream: BinaryIO
    format: FileFormat

    def __post_init__(self) -> None:
        if self.format.container != "RAW" and self.format != FILE_FORMATS["wav"]:
            raise InputError("Standard output takes format=wav, pcm, mulaw or alaw. For another format, name a file.")

    def write(self, pieces: Iterable[Audio], sample_rate: int) -> float:
        """Returns the seconds written."""
        # The header waits for the first piece, so that a refused text writes nothing.
        header, samples = _endless_wav_header(sample_rate) if self.format.container == "WAV" else b"", 0
        for piece in pieces:
            self.stream.write(header + encoded(piece, self.format.encoding))
            self.stream.flush()
            header, samples = b"", samples + len(piece)
        return samples / sample_rate


def encoded(audio: Audio, encoding: str = "PCM_16") -> bytes:
    """The samples alone, little-endian."""
    soundfile.write(content := io.BytesIO(), audio.clip(-1, 1), TELEPHONE_RATE, encoding, "LITTLE", "RAW")
    return content.getvalue()


def _endless_wav_header(sample_rate: int) -> bytes:
    """libsndfile writes no WAV to a pipe. The largest sizes tell a reader to go on until the pipe ends."""

    def chunk(name: bytes, content: bytes) -> bytes:
        return name + struct.pack("<I", len(content)) + content + b"\0" * (len(content) % 2)

    layout = chunk(b"fmt ", struct.pack("<HHIIHH", 1, 1, sample_rate, 2 * sample_rate, 2, 16))
    tag = chunk(b"LIST", b"INFO" + chunk(b"ICMT", SYNTHETIC.encode() + b"\0"))
    return b"RIFF\xff\xff\xff\xffWAVE" + layout + tag + b"data\xff\xff\xff\xff"
