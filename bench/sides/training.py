"""The trainers' sides. Both get the same four clips. They are noise, since a step's cost depends only on shapes."""

import itertools
import logging
import queue
import threading
import warnings
from collections.abc import Callable
from typing import Any

import lightning
import torch
from torch import Tensor

RATE, HOP, FFT = 22_050, 256, 1024
# About LJ Speech's lengths and pace.
SECONDS, IDS_PER_SECOND = (8.0, 7.0, 6.0, 5.0), 34


def piper(threads: int) -> Callable[[], None]:
    from piper.train.vits.dataset import Batch
    from piper.train.vits.lightning import VitsModel

    ids, id_counts, audio, spectrogram, frames = clips()
    batch = Batch(ids, id_counts, spectrogram, frames, audio, frames * HOP)
    return _stepper(VitsModel(batch_size=len(SECONDS), mos_metric=None), batch)


def ours(threads: int) -> Callable[[], None]:
    from voxkiln.runtime.engines.vits.voice import Voice
    from voxkiln.train.data.batches import Batch
    from voxkiln.train.loop.defaults import settings_for
    from voxkiln.train.loop.module import VitsModule
    from voxkiln.train.loop.record import TrainingRecord
    from voxkiln.train.options import TrainerOptions
    from voxkiln.train.vits.architecture import Architecture
    from voxkiln.train.vits.discriminators import Discriminators
    from voxkiln.train.vits.generator import Generator

    voice = Voice(sample_rate=RATE, language="en", phonemizer_language="en", symbols={})
    record = TrainingRecord(identity="", base=None, synthetic=None, clips=len(SECONDS), corpus_seconds=sum(SECONDS))
    settings = settings_for(TrainerOptions(device="cpu"), record)
    module = VitsModule(Generator(Architecture()), Discriminators(1), voice, settings, record, 1)
    ids, id_counts, audio, spectrogram, frames = clips()
    return _stepper(module, Batch(ids, id_counts, audio, spectrogram, frames, torch.zeros_like(frames)))


def clips() -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    """Ids and their counts, audio, spectrograms and their frame counts, padded to the longest."""
    torch.manual_seed(0)
    seconds = torch.tensor(SECONDS)
    id_counts, frames = (seconds * IDS_PER_SECOND).long(), (seconds * RATE / HOP).long()
    ids = torch.randint(1, 150, (len(SECONDS), int(id_counts[0]))) * (
        torch.arange(int(id_counts[0])) < id_counts[:, None]
    )
    samples = torch.arange(int(frames[0]) * HOP)
    audio = 0.1 * torch.randn(len(SECONDS), len(samples)) * (samples < frames[:, None] * HOP)
    spectrogram = torch.stft(audio, FFT, HOP, window=torch.hann_window(FFT), return_complex=True).abs()
    return ids, id_counts, audio[:, None], spectrogram[:, :, :-1].contiguous(), frames


def _stepper(module: lightning.LightningModule, batch: Any) -> Callable[[], None]:
    """Lightning owns its loop, so it runs in a thread and waits before each step."""
    go = threading.Semaphore(0)
    done: queue.Queue[BaseException | None] = queue.Queue()

    class Gate(lightning.Callback):
        def on_train_batch_start(self, *_: object, **__: object) -> None:
            go.acquire()

        def on_train_batch_end(self, *_: object, **__: object) -> None:
            done.put(None)

    def fit() -> None:
        quiet: dict[str, Any] = dict.fromkeys(
            ("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"), False
        )
        try:
            trainer = lightning.Trainer(accelerator="cpu", max_epochs=1, limit_val_batches=0, callbacks=Gate(), **quiet)
            trainer.fit(module, itertools.repeat(batch))
        except BaseException as error:
            done.put(error)

    def step() -> None:
        go.release()
        if error := done.get():
            raise error

    warnings.simplefilter("ignore")
    logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)
    threading.Thread(target=fit, daemon=True).start()
    return step
