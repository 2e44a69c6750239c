"""Record what the reference model gives for real prompts, for `verify` to replay."""

from pathlib import Path

import numpy as np

from voxkiln.export.omnivoice.checkpoint import Checkpoint
from voxkiln.export.omnivoice.reference import ReferenceCodec, ReferenceModel
from voxkiln.runtime.audio.samples import Audio, resample
from voxkiln.runtime.bundle.probes import Probe, Tensors
from voxkiln.runtime.console import progress
from voxkiln.runtime.engines.omnivoice.decoding import guided_choice
from voxkiln.runtime.engines.omnivoice.layout import EMBEDDINGS, HOP_LENGTH, SAMPLE_RATE
from voxkiln.runtime.engines.omnivoice.prompt import Prompt, Voice
from voxkiln.runtime.text.espeak_speech import espeak_speech
from voxkiln.runtime.verification.tables import record_tables

# One frame's logits take 33 kB, so a probe keeps those of a few frames, the first and the last among them.
FRAMES_KEPT = 6
SPOKEN_FRAMES = {"short": 13, "long": 40}
TARGET_FRAMES = {"plain": 9, "instructed": 40, "cloned": 67}
SPOKEN = "Long after dark, the old potter was still feeding wood to the fire."


def record_probes(checkpoint: Checkpoint, out: Path) -> list[Tensors]:
    """Returns the decoder's inputs, on which the decoder's rewrites are later checked."""
    codec, model = ReferenceCodec(checkpoint), ReferenceModel(checkpoint)
    record_tables(out, {name: checkpoint.weights[key] for name, key in EMBEDDINGS.items()})
    speech = _speech(max(*SPOKEN_FRAMES.values(), *TARGET_FRAMES.values()))
    heard = codec.encode(speech)
    for name, frames in SPOKEN_FRAMES.items():
        audio = speech[: frames * HOP_LENGTH]
        Probe(name, {"audio": audio}, {"codes": codec.encode(audio)}).save(out, "encoder")
    prompter, nobody = checkpoint.prompter, Voice(np.empty((checkpoint.config.num_audio_codebook, 0), np.int64))
    cloned = Voice(heard[:, : SPOKEN_FRAMES["long"]], "Long after dark, the old.")
    cases = {
        "plain": prompter.prompt("Yes.", nobody, None, None),
        "instructed": prompter.prompt("你好，很高兴见到你。", nobody, "zh", "女，青年"),
        "cloned": prompter.prompt("The kiln is still warm. [sigh]", cloned, "en", None),
    }
    samples: list[Tensors] = []
    for name, prompt in progress(cases.items(), "recording probes", len(cases)):
        _backbone_probe(name, model, prompt, TARGET_FRAMES[name], checkpoint.config.audio_mask_id).save(out, "backbone")
        # Codes that no speech produced may decode to near silence, where an error relative to the peak means nothing.
        codes = heard[:, : TARGET_FRAMES[name]]
        Probe(name, {"codes": codes}, {"audio": codec.decode(codes)}).save(out, "decoder")
        samples.append({"audio_codes": codes[None]})
    return samples


def _backbone_probe(name: str, model: ReferenceModel, prompt: Prompt, frames: int, mask: int) -> Probe:
    """A step from the middle of a generation: the most confident 40% of the model's first guess is unmasked."""
    blank = np.full((len(prompt.reference), frames), mask)
    guess, scores = guided_choice(model.logits(prompt, blank), model.logits(None, blank), 2.0)
    target = np.where(scores >= np.quantile(scores, 0.6), guess, mask)
    kept = np.linspace(0, frames - 1, FRAMES_KEPT).astype(np.int64)
    inputs = {"ids": prompt.ids, "reference": prompt.reference, "target": target, "frames": kept}
    outputs = {
        "conditional": model.logits(prompt, target)[:, kept],
        "unconditional": model.logits(None, target)[:, kept],
    }
    return Probe(name, inputs, outputs)


def _speech(frames: int) -> Audio:
    """Speech by eSpeak, which needs no licence. Faint noise keeps codebook entries from tying in the pauses."""
    (said,) = espeak_speech([SPOKEN], "en-us")
    audio = resample(said.samples, said.sample_rate, SAMPLE_RATE)[: frames * HOP_LENGTH]
    noise = 1e-3 * np.random.default_rng(0).standard_normal(len(audio))
    return np.asarray(0.1 * audio / audio.std() + noise, np.float32)
