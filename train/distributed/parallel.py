"""Communication between the processes of a data-parallel run. With one process, each function does nothing."""

import datetime
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from lightning import Trainer
from lightning.pytorch.strategies import DDPStrategy
from torch import Tensor, distributed

from voxkiln.runtime.console import note
from voxkiln.train.distributed.ranks import Rank

# The timeout is long, since the other processes wait while the first validates and saves.
LONGEST_WAIT = datetime.timedelta(hours=1)


class AveragingStrategy(DDPStrategy):
    """Lightning's DDP without torch's wrapper, which expects one backward pass through a fixed set of weights.

    A step here has two, and weights freeze and thaw, so the module calls `average` on its gradients itself.
    """

    def configure_ddp(self) -> None:
        assert self.model is not None
        for parameter in self.model.parameters():
            distributed.broadcast(parameter.data, src=0)

    def setup(self, trainer: Trainer) -> None:
        super().setup(trainer)
        # Before each step, Lightning would share a flag for SIGTERM on the device and wait for it there. The
        # supervisor already shares that flag, on the CPU.
        trainer.fit_loop.epoch_loop._broadcast_sigterm_tensor = lambda: None  # type: ignore[method-assign]


@contextmanager
def joined(rank: Rank, device: str) -> Iterator[None]:
    if rank.count == 1:
        yield
        return
    if rank.nodes > 1 and rank.device == 0:
        note(f"  machine {rank.node} is waiting until all {rank.nodes} have joined")
    backend = "cpu:gloo,cuda:nccl" if device == "cuda" else "gloo"
    distributed.init_process_group(backend, rank=rank.number, world_size=rank.count, timeout=LONGEST_WAIT)
    distributed.barrier()
    yield
    distributed.barrier()
    distributed.destroy_process_group()


def average(tensors: Sequence[Tensor]) -> None:
    """Average the tensors across the processes, in place and in one all-reduce."""
    if not distributed.is_initialized():
        return
    flat = torch.cat([tensor.reshape(-1) for tensor in tensors]).div_(distributed.get_world_size())
    distributed.all_reduce(flat)
    for tensor, mean in zip(tensors, flat.split([tensor.numel() for tensor in tensors]), strict=True):
        tensor.copy_(mean.view(tensor.shape))


def largest(*values: float) -> list[float]:
    """The maximum of each value across the processes, so that they all decide alike."""
    if not distributed.is_initialized():
        return list(values)
    # The tensor stays on the CPU, so that no GPU is waited for.
    shared = torch.tensor(values, dtype=torch.float64)
    distributed.all_reduce(shared, distributed.ReduceOp.MAX)
    return shared.tolist()


def all_equal(value: float) -> bool:
    most, least = largest(value, -value)
    return most == -least
