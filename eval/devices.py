"""Choose where a torch model runs: on an NVIDIA GPU that really works, or on the CPU."""

import warnings
from functools import cache

from voxkiln.runtime.console import warn
from voxkiln.runtime.errors import InputError, first_line
from voxkiln.runtime.options import DeviceChoice


def torch_device(choice: DeviceChoice, key: str) -> str:
    """`key` is the setting that made the choice, for the message. A GPU is the process's current card."""
    if choice == "cpu":
        return "cpu"
    import torch

    if not torch.cuda.is_available():
        if choice == "cuda":
            raise InputError(f"{key}=cuda, but torch finds no GPU. Install a CUDA build, or leave the key out.")
        return "cpu"
    if (fault := _fault_of_the_card()) is None:
        return "cuda"
    if choice == "cuda":
        raise InputError(f"{key}=cuda, but {fault}")
    _warn_once(f"the CPU is used, because {fault}")
    return "cpu"


@cache
def _fault_of_the_card() -> str | None:
    """torch also calls a card available when its build has no kernels for it, as with CUDA 13 on Pascal or Volta."""
    import torch

    try:
        with warnings.catch_warnings(action="ignore"):
            torch.ones(1, device="cuda").add(1).item()
    except RuntimeError as error:
        return (
            f"torch {torch.__version__} cannot run on this GPU ({first_line(error)}). "
            "Free the card if it is full, or install a build of torch that supports it."
        )
    return None


_warn_once = cache(warn)
