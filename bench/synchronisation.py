"""A callback that fails a training run whose steps make the host wait for the device."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import lightning
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

# They read a tensor on the host, or copy one from memory that is not pinned, and neither reaches the dispatcher.
TRANSFERS = {"tolist", "numpy", "__array__", "cpu", "tensor", "as_tensor"}
# The first steps set up the optimisers' state and Lightning's.
WATCHED_STEPS = range(2, 4)


class Synchronised(RuntimeError):
    pass


class ForbidSynchronisation(lightning.Callback):
    """Watches whole turns of the loop, so the run needs five steps, with no checkpoint or reading of losses before."""

    def __init__(self) -> None:
        self._watch = ExitStack()

    def on_train_batch_start(self, trainer: lightning.Trainer, module: lightning.LightningModule, *_: object) -> None:
        self._watch.close()
        if trainer.global_step in WATCHED_STEPS:
            self._watch.enter_context(_on_cuda() if module.device.type == "cuda" else _on_cpu())

    def on_exception(self, *_: object) -> None:
        self._watch.close()


@contextmanager
def _on_cuda() -> Iterator[None]:
    torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode("default")


@contextmanager
def _on_cpu() -> Iterator[None]:
    """A CPU waits for nothing, so this refuses the operations that would wait on a GPU."""
    with _Transfers(), _DataDependent():
        yield


class _Transfers(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], _: object, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        if func.__name__ in TRANSFERS:
            raise Synchronised(f"a step calls {func.__name__}")
        return func(*args, **(kwargs or {}))


class _DataDependent(TorchDispatchMode):
    def __torch_dispatch__(
        self, func: Any, _: object, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        if {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(func.tags):
            raise Synchronised(f"a step calls {func}")
        return func(*args, **(kwargs or {}))
