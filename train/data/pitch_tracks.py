"""Each clip's pitch at every frame. A clip is tracked when it is first needed, and its track is kept."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch import Tensor

from voxkiln.runtime.audio.files import read_audio
from voxkiln.runtime.audio.samples import resample
from voxkiln.runtime.engines.kokoro.package import SAMPLE_RATE as TRACKED_RATE
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.storage import digest
from voxkiln.train.clone.contours import SIZE, pitch_of
from voxkiln.train.clone.room import Room
from voxkiln.train.clone.spectra import STEP
from voxkiln.train.data.prepared import Clip, Prepared

# A speaker's room and range are measured on this many clips.
SURVEYED_CLIPS = 24


@dataclass(frozen=True)
class _Speaker:
    room: Room
    # The first and third quartiles of the pitch.
    low_hz: float
    high_hz: float


class PitchTracks:
    def __init__(self, data: Prepared, hop_length: int) -> None:
        self._data, self._hop_length = data, hop_length
        self._speaker, self._track = cache(self._survey), cache(self._tracked)

    def __call__(self, clip: Clip) -> Tensor:
        """[2, frames]: the log of the pitch in hertz, which is interpolated where there is none, and the voicing."""
        return self._track(clip)

    def _tracked(self, clip: Clip) -> Tensor:
        speaker = self._speaker(clip.speaker)
        # A narrow range keeps the track from jumping by an octave.
        hertz = pitch_of(self._audio(clip), speaker.room, max(50, 0.6 * speaker.low_hz), 2.2 * speaker.high_hz).numpy()
        middles = (np.arange(clip.samples // self._hop_length) + 0.5) * self._hop_length / self._data.sample_rate
        steps, voiced = middles * TRACKED_RATE / STEP, np.flatnonzero(hertz)
        known = (voiced, np.log(hertz[voiced])) if len(voiced) else ([0], [np.log(speaker.low_hz)])
        voicing = np.interp(steps, np.arange(len(hertz)), hertz > 0) > 0.5
        return torch.tensor(np.stack([np.interp(steps, *known), voicing]), dtype=torch.float32)

    def _survey(self, name: str | None) -> _Speaker:
        clips = sorted((clip for clip in self._data.clips if clip.speaker == name), key=lambda clip: digest(clip.id))
        audio = [self._audio(clip) for clip in clips[:SURVEYED_CLIPS]]
        room = Room.of(audio)
        hertz = torch.cat([pitch_of(each, room) for each in audio])
        if not hertz.any():
            whose = f"the recordings of {name}" if name else "the recordings"
            raise InputError(f"No voiced speech was found in {whose}. `voxkiln check` shows what is wrong with them.")
        return _Speaker(room, *hertz[hertz > 0].quantile(torch.tensor([0.25, 0.75])).tolist())

    def _audio(self, clip: Clip) -> Tensor:
        audio = resample(*read_audio(self._data.folder / clip.audio), TRACKED_RATE)
        return torch.from_numpy(np.pad(audio, (0, max(0, SIZE - len(audio)))))
