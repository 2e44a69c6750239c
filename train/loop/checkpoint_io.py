"""How Lightning reads and writes a checkpoint here."""

import io
import pickle
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch.plugins.io import TorchCheckpointIO

from voxkiln.runtime.console import warn
from voxkiln.train.importing.from_checkpoint import load_checkpoint

TENSORS = ("state_dict", "optimizer_states")


class SafeCheckpointIO(TorchCheckpointIO):
    """Streams to the file, where Lightning would first hold it all in memory, and never unpickles code."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, *_: object, **__: object) -> None:
        # A single arbitrary object in a callback's state would keep the whole file from loading safely.
        for part in (checkpoint.get("callbacks", {}), checkpoint):
            for name in [name for name in part if name not in TENSORS and not _is_plain(part[name])]:
                warn(f"the state of {name} is not saved: keep it to tensors, numbers, text, lists and dicts")
                del part[name]
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        # Given a path, torch writes the scratch file's random name into the archive.
        with Path(path).open("wb") as stream:
            torch.save(checkpoint, stream)

    def load_checkpoint(self, path: Any, *_: object, **__: object) -> dict[str, Any]:
        return load_checkpoint(Path(path), mapped=False)


def _is_plain(state: object) -> bool:
    try:
        torch.save(state, stream := io.BytesIO())
        torch.load(io.BytesIO(stream.getvalue()), map_location="cpu", weights_only=True)
    except (pickle.PickleError, AttributeError, TypeError):
        return False
    return True
