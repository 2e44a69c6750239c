"""Read a Lightning checkpoint from Piper, phoonnx or voxkiln without running any code in it."""

import pickle
import re
import zipfile
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

import torch
from torch import Tensor

from voxkiln.runtime.engines.vits.voice import Voice
from voxkiln.runtime.errors import InputError, first_line
from voxkiln.train.importing.pretrained import Pretrained
from voxkiln.train.importing.shapes import architecture_of
from voxkiln.train.loop.record import TrainingRecord
from voxkiln.train.vits.architecture import Architecture
from voxkiln.train.vits.weights import fold_weight_norm

FORMAT_VERSION = 1
# Where voxkiln keeps its own part of a checkpoint.
OWN_KEY = "voxkiln"
# Published checkpoints hold paths among their settings. A pure path can touch no file.
_PATHS: list[Any] = [
    (pure, f"{module}.{name}")
    for pure, name in ((PurePosixPath, "PosixPath"), (PureWindowsPath, "WindowsPath"))
    for module in ("pathlib", "pathlib._local")
]


def load_checkpoint(path: Path, *, mapped: bool = True) -> dict[str, Any]:
    """`mapped` reads each tensor only when it is used, and holds the file open until then."""
    if not zipfile.is_zipfile(path):
        raise InputError(f"{path} is truncated or is not a PyTorch checkpoint. Download or copy it again.")
    try:
        with torch.serialization.safe_globals(_PATHS):
            content = torch.load(path, map_location="cpu", weights_only=True, mmap=mapped)
    except pickle.UnpicklingError as error:
        named = re.search(r"GLOBAL (\S+)", str(error))
        raise InputError(
            f"{path} holds {named.group(1) if named else 'an object'}, which could run code when loaded. "
            "If you trust the file, save its state_dict alone as {'state_dict': ...}."
        ) from None
    except (RuntimeError, KeyError, EOFError) as error:
        raise InputError(f"{path} is damaged ({first_line(error)}). Download or copy it again.") from None
    if not isinstance(content, dict) or not isinstance(content.get("state_dict"), dict):
        raise InputError(f"{path} has no state_dict, so it is not a Piper, phoonnx or voxkiln checkpoint.")
    if content.get(OWN_KEY, {}).get("format_version", 0) > FORMAT_VERSION:
        raise InputError(f"{path} was written by a newer voxkiln. Upgrade it.")
    return content


def own_part(size: Architecture, voice: Voice, record: TrainingRecord) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "architecture": size.model_dump(mode="json"),
        "voice": voice.model_dump(),
        "record": record.model_dump(),
    }


def checkpoint_voice(path: Path, content: dict[str, Any]) -> Voice:
    if OWN_KEY not in content:
        raise InputError(f"{path} does not say which symbols it reads. Give its JSON with voice_json=FILE.")
    return Voice.model_validate(content[OWN_KEY]["voice"])


def read_checkpoint_voice(path: Path, voice: Voice) -> Pretrained:
    content = load_checkpoint(path)
    generator, discriminators = (_part(content["state_dict"], name) for name in ("model_g.", "model_d."))
    if own := content.get(OWN_KEY):
        size = Architecture.model_validate(own["architecture"])
        return Pretrained(path, size, voice, generator, discriminators)
    settings = content.get("hyper_parameters") or {}
    size = architecture_of(path, generator, settings.get("upsample_rates"), settings.get("resblock_dilation_sizes"))
    return Pretrained(path, size, voice, generator, discriminators)


def _part(state: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    # torch.compile puts `_orig_mod.` into the names.
    renamed = {name.replace("_orig_mod.", ""): tensor for name, tensor in state.items()}
    return fold_weight_norm({name.removeprefix(prefix): t for name, t in renamed.items() if name.startswith(prefix)})
