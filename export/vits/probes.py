"""Record what the source model says for a few inputs. An ONNX source is run itself, and a checkpoint in torch."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from voxkiln.runtime.audio.samples import Audio
from voxkiln.runtime.bundle.onnx_file import read_onnx
from voxkiln.runtime.bundle.probes import Probe, Tensors
from voxkiln.runtime.engines.vits.engine import graph_inputs
from voxkiln.runtime.engines.vits.layout import alphabet_probes
from voxkiln.runtime.engines.vits.noise import NOISE_INPUTS, draw_noise, with_noise_inputs
from voxkiln.runtime.engines.vits.reader import text_ids
from voxkiln.runtime.engines.vits.voice import Voice
from voxkiln.runtime.targets.cpu import Cpu
from voxkiln.runtime.verification.durations import DURATIONS
from voxkiln.train.data.text_probes import probe_texts
from voxkiln.train.vits.generator import BaseGenerator, Spoken

# A duration this close to a whole frame could round the other way on another processor.
ROUNDING_MARGIN = 5e-4


def record_probes(generator: BaseGenerator, voice: Voice, source_graph: Path | None) -> Iterator[Probe]:
    sequences = {name: text_ids(voice, text)[0] for name, text in probe_texts(voice).items()}
    sequences |= alphabet_probes(voice.symbols)
    speakers = generator.size.speakers
    cases = {
        name: graph_inputs(
            ids, (0, voice.length_scale, 0), index * (speakers - 1) // (len(sequences) - 1) if speakers > 1 else None
        )
        for index, (name, ids) in enumerate(sequences.items())
    }
    # Only a probe with noise tests the prior's standard deviation.
    usual_scales = np.array([voice.noise_scale, voice.length_scale, voice.noise_w], np.float32)
    noise = draw_noise(np.random.default_rng(0), len(sequences["short"]))
    cases["with-noise"] = cases["short"] | {"scales": usual_scales} | noise

    original = _original(source_graph) if source_graph else None
    for name, inputs in cases.items():
        safe_inputs, spoken = _clear_of_rounding(generator, inputs)
        audio = original(safe_inputs) if original else spoken.audio.numpy().reshape(-1)
        yield Probe(name, safe_inputs, {"output": audio, DURATIONS: spoken.durations.ceil().numpy().reshape(-1)})


def speak_in_torch(generator: BaseGenerator, inputs: Tensors) -> Spoken:
    """What the graph computes from the same inputs, noise pools included."""
    tensors = {name: torch.from_numpy(array) for name, array in inputs.items()}
    pools = (tensors.get(name, torch.zeros(1)) for name in NOISE_INPUTS)

    def noise(like: Tensor) -> Tensor:
        pool = next(pools)
        batch, channels, frames = like.shape
        return pool[torch.arange(like.numel()) % len(pool)].reshape(batch, frames, channels).transpose(1, 2)

    with torch.inference_mode():
        return generator.speak(tensors["input"], tensors["input_lengths"], tensors["scales"], tensors.get("sid"), noise)


def _clear_of_rounding(generator: BaseGenerator, inputs: Tensors) -> tuple[Tensors, Spoken]:
    """Slow the speech slightly until no duration lies on the edge between two frame counts."""
    for _ in range(20):
        spoken = speak_in_torch(generator, inputs)
        if (spoken.durations - spoken.durations.round().clamp(min=1)).abs().min() > ROUNDING_MARGIN:
            break
        inputs = {**inputs, "scales": inputs["scales"] * np.array([1, 1.003, 1], np.float32)}
    return inputs, spoken


def _original(path: Path) -> Callable[[Tensors], Audio]:
    shipped, seeded = Cpu().open(path), Cpu().open(with_noise_inputs(read_onnx(path), path).SerializeToString())
    return lambda inputs: (seeded if NOISE_INPUTS[0] in inputs else shipped).run(inputs)["output"].reshape(-1)
