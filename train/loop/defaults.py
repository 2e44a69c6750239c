"""The trainer's settings once the device is known."""

import os
import sys
from dataclasses import dataclass

import torch

from voxkiln.eval.devices import torch_device
from voxkiln.runtime.errors import InputError
from voxkiln.train.data.batches import padded_length
from voxkiln.train.distributed.parallel import largest
from voxkiln.train.loop.record import TrainingRecord
from voxkiln.train.options import TrainerOptions

USUAL_RATE = 2e-4
# A CPU's small batches give noisy gradients, which at the usual rate undo a good voice within minutes.
CPU_FINE_TUNING_RATE = 2e-5
SPECTRAL_WEIGHT = 90.0
SOURCE_FILTER_RATE, SOURCE_FILTER_STEPS = 1e-3, 2000
# A short run should still show its progress.
SOURCE_FILTER_CHECKPOINT_STEPS = 500
CPU_SECONDS = 1800
GPU_STEPS_FROM_SCRATCH, GPU_STEPS_FROM_BASE = 300_000, 30_000
GPU_LOG_STEPS = 50
GIB = 1 << 30
GPU_BATCH_SIZES = (32, 16, 8, 4, 2)
# The memory of the medium model's step: a fixed part, a part for each clip's decoded segment, and one for each frame.
# They are rounded up from the tensors that a bf16 step on a CPU keeps for its backward pass.
FIXED_BYTES, SEGMENT_BYTES, FRAME_BYTES = 3 * GIB, 64 << 20, 280 << 10
# The rest is left for Whisper, for larger models and for the allocator's waste.
USABLE_SHARE = 0.7
DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


@dataclass(frozen=True)
class Settings:
    options: TrainerOptions
    device: str
    device_name: str
    # The dtype that the heavy layers compute in.
    dtype: torch.dtype
    batch_size: int
    segment_frames: int
    learning_rate: float
    spectral_weight: float
    max_steps: int | None
    max_time: float | None
    log_steps: int
    checkpoint_steps: int | None


def device_for(options: TrainerOptions) -> str:
    return torch_device(options.device, "trainer.device")


def take_card(options: TrainerOptions, number: int) -> None:
    """Make a card this process's own, before anything opens a context on the first one."""
    if options.device != "cpu" and torch.cuda.is_available():
        if options.devices > (found := torch.cuda.device_count()):
            raise InputError(f"trainer.devices={options.devices}, but torch finds only {found}. Lower it.")
        torch.cuda.set_device(number)


def settings_for(options: TrainerOptions, record: TrainingRecord, longest_frames: int) -> Settings:
    """`longest_frames` is the longest clip's. Every process gets the settings that suit the weakest card."""
    on_gpu = device_for(options) == "cuda"
    usual = _source_filter(on_gpu) if record.decoder == "source-filter" else _hifi_gan(record, on_gpu)
    precision: str = options.precision
    batch_size = usual.batch_size
    if precision == "auto":
        lacks_bf16 = any(largest(not (torch.cuda.is_bf16_supported(False) if on_gpu else _cpu_has_bf16())))
        precision = usual.without_bf16 if lacks_bf16 else usual.precision
    if on_gpu:
        batch_size = min(batch_size, _largest_batch(-largest(-device_memory("cuda"))[0], longest_frames))
    given = options.max_steps or options.max_time
    max_steps, max_time = record.limits(*((options.max_steps, options.max_time) if given else usual.limits))
    # Newly initialised discriminators cannot yet keep the voice from buzzing, so the spectral loss does.
    spectral_weight = SPECTRAL_WEIGHT if record.base is not None and record.fresh_discriminators else 0.0
    return Settings(
        options,
        device="cuda" if on_gpu else "cpu",
        device_name=torch.cuda.get_device_name() if on_gpu else "the CPU",
        dtype=DTYPES[precision],
        batch_size=options.batch_size or batch_size,
        segment_frames=options.segment_frames or usual.segment_frames,
        learning_rate=options.learning_rate or usual.learning_rate,
        spectral_weight=spectral_weight if options.spectral_weight is None else options.spectral_weight,
        max_steps=max_steps,
        max_time=max_time,
        log_steps=options.log_steps or (GPU_LOG_STEPS if on_gpu else 1),
        checkpoint_steps=options.checkpoint_steps or usual.checkpoint_steps,
    )


@dataclass(frozen=True)
class _Usual:
    batch_size: int
    segment_frames: int
    learning_rate: float
    # Steps and seconds.
    limits: tuple[int | None, float | None]
    precision: str
    # The precision on a device that has no instructions for bfloat16.
    without_bf16: str
    checkpoint_steps: int | None = None


def _source_filter(on_gpu: bool) -> _Usual:
    return _Usual(
        batch_size=16 if on_gpu else 4,
        segment_frames=192,
        learning_rate=SOURCE_FILTER_RATE,
        limits=(SOURCE_FILTER_STEPS, None),
        precision="bf16",
        without_bf16="fp32",
        checkpoint_steps=SOURCE_FILTER_CHECKPOINT_STEPS,
    )


def _hifi_gan(record: TrainingRecord, on_gpu: bool) -> _Usual:
    from_base = record.base is not None
    if on_gpu:
        steps = GPU_STEPS_FROM_BASE if from_base else GPU_STEPS_FROM_SCRATCH
        return _Usual(GPU_BATCH_SIZES[0], 32, USUAL_RATE, (steps, None), "bf16", without_bf16="fp16")
    rate = CPU_FINE_TUNING_RATE if from_base else USUAL_RATE
    return _Usual(2, 32, rate, (None, CPU_SECONDS), "fp32", without_bf16="fp32")


def _cpu_has_bf16() -> bool:
    return bool(torch.cpu._is_avx512_bf16_supported())


def _largest_batch(memory: float, frames: int) -> int:
    clip_bytes = SEGMENT_BYTES + FRAME_BYTES * padded_length(frames)
    return next((size for size in GPU_BATCH_SIZES if FIXED_BYTES + size * clip_bytes <= USABLE_SHARE * memory), 1)


def device_memory(device: str) -> int:
    if device == "cuda":
        return int(torch.cuda.get_device_properties().total_memory)
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else sys.maxsize
