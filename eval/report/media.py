"""Audio and spectrograms as data URLs, so that the page needs no other file."""

import base64
import io
from pathlib import Path

import numpy as np
import soundfile

from voxkiln.runtime.audio.files import read_audio
from voxkiln.runtime.audio.measures import log_mel_db

# One scale for every picture, so that two versions can be compared.
QUIETEST_DB, LOUDEST_DB = -50, 20
_COLOURS = np.array([(8, 6, 24), (84, 22, 110), (190, 58, 84), (248, 146, 24), (252, 252, 190)])


def sound_url(path: Path) -> str:
    """As FLAC: every browser plays it, and the listener hears the model rather than a codec."""
    encoded, (audio, rate) = io.BytesIO(), read_audio(path)
    soundfile.write(encoded, np.nan_to_num(audio).clip(-1, 1), rate, format="FLAC")
    return _url("audio/flac", encoded)


def spectrogram_url(path: Path) -> str:
    from PIL import Image

    level = (log_mel_db(*read_audio(path), bands=96).T[::-1] - QUIETEST_DB) / (LOUDEST_DB - QUIETEST_DB)
    picture = Image.fromarray((level.clip(0, 1) * 255).astype(np.uint8))
    stops = np.linspace(0, 255, len(_COLOURS))
    palette = np.stack([np.interp(np.arange(256), stops, channel) for channel in _COLOURS.T], axis=1)
    picture.putpalette(palette.astype(np.uint8).tobytes())
    encoded = io.BytesIO()
    picture.save(encoded, "PNG")
    return _url("image/png", encoded)


def _url(kind: str, content: io.BytesIO) -> str:
    return f"data:{kind};base64,{base64.b64encode(content.getvalue()).decode()}"
