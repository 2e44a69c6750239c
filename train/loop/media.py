"""Write a validation's audio and pictures beside the checkpoint, and to a logger that takes media."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from lightning.pytorch.loggers import Logger, TensorBoardLogger, WandbLogger
from numpy.typing import NDArray
from PIL import Image

from voxkiln.eval.report.media import LOUDEST_DB, QUIETEST_DB
from voxkiln.runtime import Speech
from voxkiln.runtime.audio.files import write_audio
from voxkiln.runtime.audio.measures import log_mel_db
from voxkiln.train.loop.run import ValidationSample


def log_media(samples: Mapping[str, ValidationSample], folder: Path, logger: Logger, step: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    # Files go by number, since a clip's id need not be a file name.
    for number, (clip, sample) in enumerate(samples.items(), start=1):
        speech, wav = sample.spoken, folder / f"{number}.wav"
        write_audio(wav, audio := np.nan_to_num(speech.samples), speech.sample_rate)
        if isinstance(logger, TensorBoardLogger):
            logger.experiment.add_audio(f"held_out/{clip}", audio, step, speech.sample_rate)
        elif isinstance(logger, WandbLogger):
            logger.log_audio(f"held_out/{number}", [str(wav)], step)
        for kind, picture in (("spectrogram", _spectrogram(speech)), ("alignment", _alignment(sample.alignment))):
            Image.fromarray(picture).save(png := folder / f"{number}-{kind}.png")
            if isinstance(logger, TensorBoardLogger):
                logger.experiment.add_image(f"{kind}/{clip}", picture, step, dataformats="HW")
            elif isinstance(logger, WandbLogger):
                logger.log_image(f"{kind}/{number}", [str(png)], step)


def _spectrogram(speech: Speech) -> NDArray[np.uint8]:
    """[bands, frames], low notes at the bottom."""
    decibels = log_mel_db(np.nan_to_num(speech.samples), speech.sample_rate).T[::-1]
    return np.interp(decibels, (QUIETEST_DB, LOUDEST_DB), (0, 255)).astype(np.uint8)


def _alignment(symbol_of_frame: NDArray[np.int64]) -> NDArray[np.uint8]:
    """[symbols, frames], the first symbol at the bottom."""
    return np.where(np.arange(symbol_of_frame.max(), -1, -1)[:, None] == symbol_of_frame, 255, 0).astype(np.uint8)
