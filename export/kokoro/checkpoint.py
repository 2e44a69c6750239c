"""Kokoro's PyTorch checkpoints (`.pth`) and voices (`.pt`). Reading them never runs code that they hold."""

import pickle
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch

from voxkiln.export.kokoro.formats import unfolded
from voxkiln.runtime.engines.kokoro.audiocpp import norms
from voxkiln.runtime.engines.kokoro.package import Styles, Weights, styles_from
from voxkiln.runtime.errors import InputError, first_line

COMPONENTS = ("bert", "bert_encoder", "predictor", "text_encoder", "decoder")
# PyTorch 2.1 renamed weight norm's two tensors.
_NEWER_NAMES = {".parametrizations.weight.original0": ".weight_g", ".parametrizations.weight.original1": ".weight_v"}


def read_checkpoint(path: Path) -> Weights:
    """Tensors by `component.key`, in the form that synthesis uses."""
    content = _load(path)
    # StyleTTS 2's trainer keeps the model under `net`, beside its optimiser.
    components = content.get("net", content) if isinstance(content, Mapping) else None
    weights = {}
    for component in COMPONENTS:
        state = components.get(component) if isinstance(components, Mapping) else None
        if not isinstance(state, Mapping):
            raise InputError(f"{path.resolve()} has no {component} weights. Kokoro has {', '.join(COMPONENTS)}.")
        for key, tensor in state.items():
            name = f"{component}.{str(key).removeprefix('module.')}"
            for newer, older in _NEWER_NAMES.items():
                name = name.replace(newer, older)
            if isinstance(tensor, torch.Tensor):
                weights[name] = tensor.detach().float().numpy()
    _fold_weight_norms(weights, path)
    _fold_instance_norms(weights, path)
    return weights


def read_styles(path: Path) -> Styles:
    pack = _load(path)
    return styles_from(
        pack.detach().float().numpy().tobytes() if isinstance(pack, torch.Tensor) else b"", path.resolve()
    )


def write_checkpoint(path: Path, weights: Weights) -> None:
    """Saved with weight norm unfolded and each key under `module.`, since the makers' package ignores other keys."""
    content: dict[str, dict[str, torch.Tensor]] = {component: {} for component in COMPONENTS}
    for name, values in unfolded(weights).items():
        component, _, key = name.partition(".")
        content[component][f"module.{key}"] = torch.tensor(values)
    _save(content, path)


def write_styles(path: Path, styles: Styles) -> None:
    _save(torch.tensor(styles)[:, None], path)


def _save(content: object, path: Path) -> None:
    # Given a path, torch would write the file's name into the archive.
    with path.open("wb") as stream:
        torch.save(content, stream)


def _load(path: Path) -> object:
    try:
        return torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise InputError(f"{path.resolve()} holds more than tensors, or is damaged. Save the tensors alone.") from None
    except Exception as error:  # A damaged file fails in zip, pickle or torch, each in its own way.
        raise InputError(f"{path.resolve()} is not a PyTorch file ({first_line(error)}). Copy it again.") from None


def _fold_weight_norms(weights: Weights, path: Path) -> None:
    for name in sorted({key[:-2] for key in weights if key.endswith((".weight_g", ".weight_v"))}):
        gain, direction = weights.pop(f"{name}_g", None), weights.pop(f"{name}_v", None)
        if direction is None or direction.ndim != 3:
            raise _unusable(path, f"{name}_v")
        if gain is None or gain.shape != (len(direction), 1, 1):
            raise _unusable(path, f"{name}_g")
        weights[name] = direction * (gain / norms(direction))


def _fold_instance_norms(weights: Weights, path: Path) -> None:
    """The makers' code gives each instance norm a scale and a shift that their checkpoint lacks.

    A fine-tune may train the two, but no loader reads them. They fold exactly into the style layer that follows:
    (1 + γ)(scale·x + shift) + β is (1 + γ′)x + β′.
    """
    for name in [key.removesuffix(".norm.weight") for key in weights if key.endswith(".norm.weight")]:
        scale, shift = weights.pop(f"{name}.norm.weight"), weights.pop(f"{name}.norm.bias", None)
        matrix, bias = weights.get(f"{name}.fc.weight"), weights.get(f"{name}.fc.bias")
        if shift is None or scale.ndim != 1 or shift.shape != scale.shape:
            raise _unusable(path, f"{name}.norm.bias")
        if matrix is None or matrix.ndim != 2 or len(matrix) != 2 * len(scale):
            raise _unusable(path, f"{name}.fc.weight")
        if bias is None or bias.shape != (len(matrix),):
            raise _unusable(path, f"{name}.fc.bias")
        (gamma, beta), (gamma_bias, beta_bias) = np.split(matrix, 2), np.split(bias, 2)
        weights[f"{name}.fc.weight"] = np.concatenate([gamma * scale[:, None], beta + gamma * shift[:, None]])
        weights[f"{name}.fc.bias"] = np.concatenate(
            [gamma_bias * scale + (scale - 1), beta_bias + (gamma_bias + 1) * shift]
        )


def _unusable(path: Path, name: str) -> InputError:
    return InputError(f"The tensor {name} in {path.resolve()} is missing or has the wrong shape.")
