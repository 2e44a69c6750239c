"""The trainers' sides. Both get the same clips. They are noise, since a step's cost depends only on shapes."""

import itertools
import logging
import queue
import sys
import threading
import warnings
from collections.abc import Callable
from types import ModuleType
from typing import Any

import lightning
import torch
from torch import Tensor
from torch.profiler import ProfilerActivity, profile

RATE, HOP, FFT = 22_050, 256, 1024
# About LJ Speech's lengths and pace.
SECONDS, IDS_PER_SECOND = (8.0, 7.0, 6.0, 5.0), 34
# Its multiples' fractions never repeat, and any few in a row are evenly spread.
GOLDEN_RATIO = 1.618034
# Runs the steps, and gives the seconds for which they keep the device busy, if that was asked for.
Work = Callable[[], float | None]


def piper(threads: int, batch_size: int = len(SECONDS), shapes: int = 1, **loop: Any) -> Work:
    from piper.train.vits.dataset import Batch
    from piper.train.vits.lightning import VitsModel

    batches = []
    for ids, id_counts, audio, frames in clips(batch_size, shapes):
        # Piper's trainer reads these from its cache, so they are not its step's work.
        spectrogram = torch.stft(audio[:, 0], FFT, HOP, window=torch.hann_window(FFT), return_complex=True).abs()
        batches.append(Batch(ids, id_counts, spectrogram[:, :, :-1].contiguous(), frames, audio, frames * HOP))
    return _stepper(VitsModel(batch_size=batch_size, mos_metric=None), batches, **loop)


def piper_from_its_wheel(threads: int) -> Work:
    """The wheel lacks the compiled alignment search, so it is given Glow-TTS's, which has its two axes swapped."""
    from monotonic_alignment_search import maximum_path

    search = ModuleType("piper.train.vits.monotonic_align")
    vars(search)["maximum_path"] = lambda scores, mask: maximum_path(scores.mT.contiguous(), mask.mT).mT
    sys.modules[search.__name__] = search
    return piper(threads)


def ours(threads: int, batch_size: int = len(SECONDS), shapes: int = 1, decoder: Any = "hifi-gan", **loop: Any) -> Work:
    from voxkiln.runtime.engines.vits.voice import Voice
    from voxkiln.train.data.batches import Batch
    from voxkiln.train.importing.pretrained import generator_of
    from voxkiln.train.loop.defaults import settings_for
    from voxkiln.train.loop.recipes import module_for
    from voxkiln.train.loop.record import TrainingRecord
    from voxkiln.train.options import TrainerOptions
    from voxkiln.train.vits.architecture import Architecture

    voice = Voice(sample_rate=RATE, language="en", phonemizer_language="en", symbols={})
    record = TrainingRecord(identity="", base=None, synthetic=None, clips=len(SECONDS), corpus_seconds=sum(SECONDS))
    record.decoder = decoder
    settings = settings_for(TrainerOptions(device=loop.get("device", "cpu")), record, int(SECONDS[0] * RATE / HOP))
    module = module_for(generator_of(Architecture(decoder=decoder), RATE), None, voice, settings, record, 1)
    batches = [Batch(*tensors, torch.zeros_like(tensors[-1])) for tensors in clips(batch_size, shapes)]
    if decoder == "source-filter":
        # A clip's pitch is tracked once in a run, as Piper's spectrograms are computed once.
        batches = [each._replace(pitch=torch.ones(batch_size, 2, each.audio.shape[2] // HOP)) for each in batches]
    return _stepper(module, [batch.for_a_gpu() for batch in batches] if settings.device == "cuda" else batches, **loop)


def clips(count: int, shapes: int) -> list[tuple[Tensor, Tensor, Tensor, Tensor]]:
    """So many batches, each of another length, as a corpus's are. The shortest is half as long as the longest."""
    torch.manual_seed(0)
    seconds = torch.tensor(list(itertools.islice(itertools.cycle(SECONDS), count)))
    return [_batch_of(seconds * (1 - number * GOLDEN_RATIO % 1 / 2)) for number in range(shapes)]


def _batch_of(seconds: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Ids and their counts, and audio and its frame counts, padded to the longest."""
    count = len(seconds)
    id_counts, frames = (seconds * IDS_PER_SECOND).long(), (seconds * RATE / HOP).long()
    ids = torch.randint(1, 150, (count, int(id_counts[0]))) * (torch.arange(int(id_counts[0])) < id_counts[:, None])
    samples = torch.arange(int(frames[0]) * HOP)
    audio = 0.1 * torch.randn(count, len(samples)) * (samples < frames[:, None] * HOP)
    return ids, id_counts, audio[:, None], frames


class _Gate(lightning.Callback):
    """Holds the loop before each round of steps. `profiled` adds a second round to the first, which is not timed."""

    def __init__(self, steps: int, *, profiled: bool) -> None:
        self.go = threading.Semaphore(0)
        self.done: queue.Queue[BaseException | None] = queue.Queue()
        self.busy_seconds: float | None = None
        self._steps, self._profiled_round, self._count = steps, 1 if profiled else None, 0

    def on_train_batch_start(self, _: object, module: lightning.LightningModule, *__: object) -> None:
        number, step = divmod(self._count, self._steps)
        if step == 0 and number == self._profiled_round:
            self._profile = profile(activities=[ProfilerActivity.CUDA if module.on_gpu else ProfilerActivity.CPU])
            self._profile.start()
        elif step == 0:
            self.go.acquire()

    def on_train_batch_end(self, _: object, module: lightning.LightningModule, *__: object) -> None:
        self._count += 1
        rounds, step = divmod(self._count, self._steps)
        if step:
            return
        if module.on_gpu:
            torch.cuda.synchronize()
        if rounds - 1 == self._profiled_round:
            self._profile.stop()
            events = self._profile.key_averages()
            self.busy_seconds = (
                sum(e.self_device_time_total if module.on_gpu else e.self_cpu_time_total for e in events) / 1e6
            )
        if rounds != self._profiled_round:
            self.done.put(None)


def _stepper(
    module: lightning.LightningModule, batches: list[Any], device: str = "cpu", steps: int = 1, profiled: bool = False
) -> Work:
    """Lightning owns its loop, so it runs in a thread."""
    gate = _Gate(steps, profiled=profiled)

    def fit() -> None:
        quiet: dict[str, Any] = dict.fromkeys(
            ("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"), False
        )
        try:
            trainer = lightning.Trainer(
                accelerator=device, devices=1, max_epochs=1, limit_val_batches=0, callbacks=gate, **quiet
            )
            trainer.fit(module, itertools.cycle(batches))
        except BaseException as error:
            gate.done.put(error)

    def work() -> float | None:
        gate.go.release()
        if error := gate.done.get():
            raise error
        return gate.busy_seconds

    warnings.simplefilter("ignore")
    logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)
    threading.Thread(target=fit, daemon=True).start()
    return work
