"""The makers' omnivoice package, in float32. It borrows torch and transformers from `libraries`."""

import sys
from collections.abc import Callable
from typing import Any
from unittest import mock


def cloned(
    threads: int, libraries: str, checkpoint: str, reference: str, ref_text: str, **request: Any
) -> Callable[[], float]:
    sys.path.append(libraries)
    # torchaudio's compiled part needs CUDA libraries, and nothing here uses it.
    sys.modules["torchaudio._extension"] = mock.MagicMock(_IS_TORCHAUDIO_EXT_AVAILABLE=False)
    import torch
    from omnivoice import OmniVoice

    torch.set_num_threads(threads)
    model = OmniVoice.from_pretrained(checkpoint, dtype=torch.float32)
    # Encoded once and outside the timing, since voxkiln remembers a voice too.
    voice = model.create_voice_clone_prompt(reference, ref_text)
    return lambda: len(model.generate(voice_clone_prompt=voice, **request)[0]) / model.sampling_rate
