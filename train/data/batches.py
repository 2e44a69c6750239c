"""Clips to padded batches. Each step's batch follows from the seed and the step alone, so a run can resume."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from voxkiln.runtime.audio.files import read_audio
from voxkiln.runtime.audio.samples import Audio
from voxkiln.runtime.engines.vits.voice import Voice
from voxkiln.runtime.errors import InputError
from voxkiln.train.data.pitch_tracks import PitchTracks
from voxkiln.train.data.prepared import Clip
from voxkiln.train.distributed.ranks import Rank

# Clips are sorted by length within runs of this many batches, so padding is small and batches still vary.
BATCHES_PER_BUCKET = 8
BATCHES_AHEAD = 4
# cuDNN plans each convolution anew for every shape, so a GPU's batches are padded to this many lengths in an octave.
LENGTHS_PER_OCTAVE = 4


class Batch(NamedTuple):
    # [batch, symbols]. The counts and the speakers are [batch].
    ids: Tensor
    id_counts: Tensor
    # [batch, 1, frames * hop].
    audio: Tensor
    frame_counts: Tensor
    speakers: Tensor
    # [batch, 2, frames]: the log of the pitch in hertz, and whether the frame is voiced. Only one recipe needs it.
    pitch: Tensor | None = None

    def for_a_gpu(self) -> "Batch":
        """Padded to one of a few shapes, and pinned, so that copying it there does not wait for the step before."""
        symbols, frames, samples = self.ids.shape[1], int(self.frame_counts.max()), self.audio.shape[2]
        padded = self._replace(
            ids=functional.pad(self.ids, (0, padded_length(symbols) - symbols)),
            audio=functional.pad(self.audio, (0, samples // frames * padded_length(frames) - samples)),
            pitch=None if self.pitch is None else _lengthened(self.pitch, padded_length(frames)),
        )
        return padded.mapped(Tensor.pin_memory)

    def mapped(self, change: Callable[[Tensor], Tensor]) -> "Batch":
        return Batch._make(None if tensor is None else change(tensor) for tensor in self)


def _lengthened(contours: Tensor, frames: int) -> Tensor:
    return functional.pad(contours, (0, frames - contours.shape[-1]), mode="replicate")


def padded_length(length: int) -> int:
    step = max(16, (1 << length.bit_length() - 1) // LENGTHS_PER_OCTAVE)
    return -(-length // step) * step


class Clips:
    """Indexed by a list of clip numbers, to give their batch."""

    def __init__(
        self,
        clips: Sequence[Clip],
        folder: Path,
        voice: Voice,
        hop_length: int,
        least_frames: int,
        pitch_tracks: PitchTracks | None,
    ) -> None:
        self.clips = clips
        self._folder = folder
        self._pitch_tracks = pitch_tracks
        self._voice = voice
        self._hop_length = hop_length
        self._least_frames = least_frames
        for clip in self.clips:
            if len(voice.ids(clip.symbols)) > clip.samples // hop_length:
                raise InputError(
                    f"Clip {clip.id} has more ids than frames at this model's hop of {hop_length}. Remove it."
                )

    def __len__(self) -> int:
        return len(self.clips)

    def speaker(self, number: int) -> int:
        return self._voice.speakers.get(self.clips[number].speaker or "", 0)

    def recording(self, number: int) -> Audio:
        return read_audio(self._folder / self.clips[number].audio)[0]

    def __getitem__(self, numbers: Sequence[int]) -> Batch:
        hop = self._hop_length
        ids = [torch.tensor(self._voice.ids(self.clips[number].symbols)) for number in numbers]
        waves = [torch.from_numpy(self.recording(number)) for number in numbers]
        # A clip shorter than the training segment is lengthened with silence.
        frames = [max(len(wave) // hop, self._least_frames) for wave in waves]
        waves = [
            functional.pad(wave, (0, length * hop - len(wave))) for wave, length in zip(waves, frames, strict=True)
        ]
        pitch = None
        if self._pitch_tracks:
            pitch = torch.stack(
                [_lengthened(self._pitch_tracks(self.clips[number]), max(frames)) for number in numbers]
            )
        return Batch(
            pad_sequence(ids, batch_first=True),
            torch.tensor([len(sequence) for sequence in ids]),
            pad_sequence(waves, batch_first=True)[:, None],
            torch.tensor(frames),
            torch.tensor([self.speaker(number) for number in numbers]),
            pitch,
        )


class BucketedBatches:
    """Endless batches of clips of similar length. An epoch uses every clip once."""

    def __init__(self, lengths: Sequence[int], batch_size: int, seed: int, first_step: int = 0) -> None:
        self._lengths = np.array(lengths)
        self._batch_size = batch_size
        self._seed = seed
        self._first_step = first_step
        self.per_epoch = -(-len(lengths) // batch_size)

    def __iter__(self) -> Iterator[list[int]]:
        first_epoch, skipped = divmod(self._first_step, self.per_epoch)
        for epoch in count(first_epoch):
            yield from self.epoch(epoch)[skipped if epoch == first_epoch else 0 :]

    def epoch(self, number: int) -> list[list[int]]:
        generator = np.random.default_rng([self._seed, number])
        order = generator.permutation(len(self._lengths))
        bucket = np.arange(len(order)) // (self._batch_size * BATCHES_PER_BUCKET)
        order = order[np.lexsort((self._lengths[order], bucket))]
        starts = generator.permutation(self.per_epoch) * self._batch_size
        return [order[start : start + self._batch_size].tolist() for start in starts]


def share_of(batches: Iterable[list[int]], rank: Rank) -> Iterator[list[int]]:
    """This process's part of each batch. If a batch is too small to share, a clip is used twice."""
    return (batch[rank.number :: rank.count] or [batch[rank.number % len(batch)]] for batch in batches)


def load_batches(clips: Clips, order: Iterable[list[int]], gpu: int | None) -> Iterator[Batch]:
    """Reads ahead in threads: worker processes would die of the SIGTERM that asks for a save."""

    def load(numbers: list[int]) -> Batch:
        if gpu is None:
            return clips[numbers]
        # A new thread would otherwise open a context on the first card.
        with torch.cuda.device(gpu):
            return clips[numbers].for_a_gpu()

    with ThreadPoolExecutor(BATCHES_AHEAD) as pool:
        waiting: deque[Future[Batch]] = deque()
        for numbers in order:
            waiting.append(pool.submit(load, numbers))
            if len(waiting) > BATCHES_AHEAD:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)
