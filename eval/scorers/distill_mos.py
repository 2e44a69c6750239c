"""Distill-MOS (Stahl and Gamper, 2025), from Microsoft's wheel. It hears artefacts that DNSMOS misses."""

import sys
import warnings
from types import ModuleType
from typing import Any

from voxkiln.runtime import Speech
from voxkiln.runtime.audio.samples import resample
from voxkiln.runtime.extras import require_extra

RATE = 16_000


class DistillMos:
    def __init__(self) -> None:
        import torch

        version = require_extra("distillmos", "Distill-MOS")["distillmos"]
        package = _import_without_torchaudio()
        with warnings.catch_warnings(action="ignore"):
            # The package's own loader prints to standard output.
            self._model = package.ConvTransformerSQAModel(load_weights=False).eval()
        weights = torch.load(package.DEFAULT_WEIGHTS_CHKPT, map_location="cpu", weights_only=True)
        self._model.load_state_dict(weights["model"])
        self.description = f"Distill-MOS {version}"

    def score(self, speech: Speech) -> float:
        """From 1 to 5."""
        import torch

        with torch.inference_mode():
            return float(self._model(torch.from_numpy(resample(speech.samples, speech.sample_rate, RATE))[None]))


def _import_without_torchaudio() -> Any:
    """The package needs torchaudio only to read files, and torchaudio does not import beside every torch."""
    placeholder = ModuleType("torchaudio")
    sys.modules.setdefault("torchaudio", placeholder)
    try:
        from distillmos import sqa
    finally:
        if sys.modules["torchaudio"] is placeholder:
            del sys.modules["torchaudio"]
    return sqa
