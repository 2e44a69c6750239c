"""Turn a recording into a voice. Its codes and any recognised transcript are cached on disk."""

import hashlib
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from voxkiln.runtime.audio.files import read_audio, seconds_in
from voxkiln.runtime.audio.samples import Audio, fault_in, resample
from voxkiln.runtime.audio.speech import Speech
from voxkiln.runtime.console import note
from voxkiln.runtime.engines.omnivoice.codec import Codec
from voxkiln.runtime.engines.omnivoice.layout import HOP_LENGTH, SAMPLE_RATE
from voxkiln.runtime.engines.omnivoice.length import has_words, weight
from voxkiln.runtime.engines.omnivoice.pauses import shorten_pauses
from voxkiln.runtime.engines.omnivoice.prompt import HAN, Voice
from voxkiln.runtime.errors import InputError, first_line
from voxkiln.runtime.storage import cache_folder, digest, remembered
from voxkiln.runtime.text.files import read_lines

# The makers report worse voices beyond 20 s. A file may be longer by the silence that is cut from it.
SHORTEST_SECONDS, LONGEST_SECONDS, LONGEST_FILE_SECONDS = 0.5, 20, 60
ADVICE = "Give 3 to 10 s of clear speech."
# Quieter references are raised to this RMS, and the speech is lowered again.
LEVEL = 0.1
# The transcript sets the pace. Speech has about 14 Latin letters a second, and no speaker leaves this range.
SLOWEST_PACE, FASTEST_PACE = 1, 60
_ENDINGS = tuple(".,;:!?…)]}\"'“”‘’。，；：！？、）】")


def clone(path: Path, transcript: str | None, codec: Codec) -> Voice:
    audio, level = read_reference(path)
    whole_frames = audio[: len(audio) // HOP_LENGTH * HOP_LENGTH]
    content = hashlib.sha256(audio.tobytes()).hexdigest()
    if transcript is None and (beside := path.with_suffix(".txt")).is_file():
        transcript = " ".join(line for _, line in read_lines(beside))
    if transcript is None:
        transcript = _remembered(["transcript", content], lambda: _transcribe(path, audio))
        note(f"  {path.name} was heard as: {transcript}")
    transcript, seconds = " ".join(transcript.split()), len(audio) / SAMPLE_RATE
    if not has_words(transcript) or not SLOWEST_PACE <= weight(transcript) / seconds <= FASTEST_PACE:
        raise InputError(
            f"The transcript {transcript[:60]!r} does not fit the {seconds:.1f} s of {path.name}. {_how_to_give(path)}"
        )
    if not transcript.endswith(_ENDINGS):
        transcript += "。" if HAN.search(transcript) else "."
    codes = _remembered(["codes", content, codec.encoder_hashes], lambda: codec.encode(whole_frames).tolist())
    return Voice(np.array(codes, np.int64), transcript, level)


def read_reference(path: Path) -> tuple[Audio, float]:
    """The recording as the encoder should hear it, and its RMS before that."""
    if (seconds := seconds_in(path)) > LONGEST_FILE_SECONDS:
        raise InputError(f"{path.name} lasts {seconds:.0f} s, and a reference may last {LONGEST_SECONDS} s. {ADVICE}")
    audio, rate = read_audio(path)
    if fault := fault_in(audio):
        raise InputError(f"{path.name} cannot be cloned: {fault}. {ADVICE}")
    audio = resample(audio, rate, SAMPLE_RATE)
    level = float(np.sqrt(np.mean(np.square(audio))))
    if 0 < level < LEVEL:
        audio = audio * LEVEL / level
    # The makers' trimming rounds to 16 bits. That changes the finer codebooks' codes, so the same is done here.
    audio = np.trunc((audio * 32768).clip(-32768, 32767)) / 32768
    audio = shorten_pauses(audio, pause_ms=200, lead_ms=100, trail_ms=200)
    if not SHORTEST_SECONDS <= (seconds := len(audio) / SAMPLE_RATE) <= LONGEST_SECONDS:
        limits = f"{SHORTEST_SECONDS} to {LONGEST_SECONDS}"
        raise InputError(f"{path.name} has {seconds:.1f} s of sound, and a reference needs {limits} s. {ADVICE}")
    return audio, level


def _transcribe(path: Path, audio: Audio) -> str:
    """A recogniser needs torch, which the runtime lacks, so it is found through an entry point."""
    try:
        for entry in metadata.entry_points(group="voxkiln.transcribers"):
            return str(entry.load()(Speech(audio, SAMPLE_RATE), None))
        raise InputError("no recogniser is installed")
    except InputError as error:
        raise InputError(f"Cannot transcribe {path.name}: {first_line(error)}.\n{_how_to_give(path)}") from None


def _how_to_give(path: Path) -> str:
    return f"Give its exact words with ref_text=, or in {path.with_suffix('.txt').name} beside it."


def _remembered(key: list[Any], compute: Callable[[], Any]) -> Any:
    return remembered(cache_folder() / "references" / f"{digest(key)}.json", compute)
