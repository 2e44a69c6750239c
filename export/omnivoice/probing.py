"""Record what the reference model gives for real prompts, for `verify` to replay."""

from pathlib import Path

import numpy as np

from voxkiln.export.omnivoice.checkpoint import Checkpoint
from voxkiln.export.omnivoice.reference import ReferenceCodec, ReferenceModel
from voxkiln.runtime.audio.samples import Audio
from voxkiln.runtime.bundle.probes import Probe, Tensors
from voxkiln.runtime.console import progress
from voxkiln.runtime.engines.omnivoice.decoding import guided_choice
from voxkiln.runtime.engines.omnivoice.layout import HOP_LENGTH, SAMPLE_RATE, Codes
from voxkiln.runtime.engines.omnivoice.prompt import Prompt, Voice

# One frame's logits take 33 kB, so a probe keeps those of a few frames, the first and the last among them.
FRAMES_KEPT = 6
SPOKEN_FRAMES = {"short": 13, "long": 40}


def record_probes(checkpoint: Checkpoint, out: Path) -> list[Tensors]:
    """Returns the decoder's inputs, which also serve to prove its rewrites."""
    codec, model = ReferenceCodec(checkpoint), ReferenceModel(checkpoint)
    heard = {}
    for name, frames in SPOKEN_FRAMES.items():
        audio = _vowel(frames)
        heard[name] = codec.encode(audio)
        Probe(name, {"audio": audio}, {"codes": heard[name]}).save(out, "encoder")
    prompter, nobody = checkpoint.prompter, Voice(np.empty((checkpoint.config.num_audio_codebook, 0), np.int64))
    cases = {
        "plain": (prompter.prompt("Yes.", nobody, None, None), 9),
        "instructed": (prompter.prompt("你好，很高兴见到你。", nobody, "zh", "女，青年"), 40),
        "cloned": (prompter.prompt("The kiln is still warm. [sigh]", Voice(heard["long"], "Ah."), "en", None), 67),
    }
    samples: list[Tensors] = []
    for name, (prompt, frames) in progress(cases.items(), "recording probes", len(cases)):
        probe, codes = _backbone_probe(name, model, prompt, frames, checkpoint.config.audio_mask_id)
        probe.save(out, "backbone")
        Probe(name, {"codes": codes}, {"audio": codec.decode(codes)}).save(out, "decoder")
        samples.append({"audio_codes": codes[None]})
    return samples


def _backbone_probe(name: str, model: ReferenceModel, prompt: Prompt, frames: int, mask: int) -> tuple[Probe, Codes]:
    """A step from the middle of a generation, with the surest 40% of the model's own first guess revealed."""
    blank = np.full((len(prompt.reference), frames), mask)
    guess, scores = guided_choice(model.logits(prompt, blank), model.logits(None, blank), 2.0)
    target = np.where(scores >= np.quantile(scores, 0.6), guess, mask)
    kept = np.linspace(0, frames - 1, FRAMES_KEPT).astype(np.int64)
    inputs = {"ids": prompt.ids, "reference": prompt.reference, "target": target, "frames": kept}
    outputs = {
        "conditional": model.logits(prompt, target)[:, kept],
        "unconditional": model.logits(None, target)[:, kept],
    }
    return Probe(name, inputs, outputs), guess


def _vowel(frames: int) -> Audio:
    """A sung "ah" that glides in pitch, with some breath. It needs no recording, and so no licence."""
    seconds = np.arange(frames * HOP_LENGTH) / SAMPLE_RATE
    pitch = 140 + 30 * np.sin(2 * np.pi * 1.3 * seconds)
    harmonics = np.arange(1, 30)[:, None]
    formants = sum(1 / (1 + ((harmonics * pitch - centre) / 120) ** 2) for centre in (730, 1090, 2440))
    voiced = (formants * np.sin(harmonics * 2 * np.pi * np.cumsum(pitch) / SAMPLE_RATE)).sum(axis=0)
    audio = voiced * np.hanning(len(seconds)) ** 0.5 + 0.02 * np.random.default_rng(0).standard_normal(len(seconds))
    return np.asarray(0.1 * audio / audio.std(), np.float32)
