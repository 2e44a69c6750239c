"""VITS voices that are made once for all tests. The tiny corpus is synthetic tones, not speech."""

from types import SimpleNamespace

import numpy as np
import onnx
import soundfile

from tests.support import ROOT, build, damaged_copy
from voxkiln.runtime import hub
from voxkiln.runtime.audio.measures import largest_error
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.engines.vits.engine import graph_inputs
from voxkiln.runtime.engines.vits.reader import text_ids
from voxkiln.runtime.engines.vits.voice import read_voice
from voxkiln.runtime.targets.cpu import Cpu

TEXTS = ["Hi, you.", "Go on!", "A red hen.", "Is it so?", "We ran off.", "Big ship.", "No way.", "Sit down."]
UNSCORED = ("eval.whisper=null", "eval.dnsmos=false", "eval.distill_mos=false", "eval.count=2")
# The rewrites behind fast=true take longer than a tiny voice's training, and have tests of their own.
QUICK = ("language=en-us", "model=tiny", "trainer.posterior_frames=200", "fast=false", "sherpa_words=50", *UNSCORED)
EXPORT_ONLY = ("until=export", "fast=false", "sherpa_words=0")


def tones(seed, seconds=1.0, rate=22050):
    """A gliding harmonic tone whose timbre changes every tenth of a second."""
    generator = np.random.default_rng(seed)
    time = np.arange(round(seconds * rate)) / rate
    phase = 2 * np.pi * np.cumsum(generator.uniform(140, 220) * (1 + 0.15 * np.sin(5 * time))) / rate
    levels = generator.uniform(0, 1, (12, int(seconds * 10) + 1))[:, (time * 10).astype(int)] ** 3
    wave = sum(level * np.sin(number * phase) for number, level in enumerate(levels, start=1))
    return (0.5 * wave / np.abs(wave).max()).astype(np.float32)


def write_corpus(folder, texts=TEXTS):
    (folder / "wavs").mkdir(parents=True)
    for number in range(len(texts)):
        soundfile.write(folder / "wavs" / f"c{number}.wav", tones(number, 0.8 + number / 20), 22050)
    (folder / "metadata.csv").write_text("".join(f"c{n}|{text}\n" for n, text in enumerate(texts)), "utf-8")
    return folder


def trained_weights(out):
    from voxkiln.train.importing.from_checkpoint import load_checkpoint
    from voxkiln.train.vits.weights import fold_weight_norm

    return fold_weight_norm(load_checkpoint(out / "checkpoints" / "last.ckpt")["state_dict"])


def largest_error_against_original(bundle):
    """Between an exported catalogue voice and the published file, on five sentences at zero noise."""
    source = Bundle.open(bundle).manifest.source
    snapshot = hub.download(source["repo"], ["voices.json"], revision=source["revision"], cure="")
    graphs = [Cpu().open(path) for path in (*snapshot.folder.rglob(f"{source['name']}.onnx"), bundle / "model.onnx")]
    voice = read_voice(bundle / "model.onnx.json")
    lines = (ROOT / "configs" / "sentences" / "en.txt").read_text().splitlines()[:5]
    cases = [graph_inputs(text_ids(voice, line)[0], (0, 1, 0), None) for line in lines]
    return np.max([largest_error(*(graph.run(case)["output"] for graph in graphs)) for case in cases])


def overfit(corpus, out, steps, *words):
    """Train from scratch on a one-clip corpus. Checks its alignment, and returns its mel loss before and after."""
    import torch

    from voxkiln.train.data.spectra import Spectra
    from voxkiln.train.importing.from_checkpoint import checkpoint_voice, load_checkpoint, read_checkpoint_voice
    from voxkiln.train.vits.losses import reconstruction_losses

    (file,), text = (corpus / "wavs").iterdir(), (corpus / "metadata.csv").read_text().split("|")[-1]
    audio, spectra = torch.from_numpy(soundfile.read(file, dtype="float32")[0])[None, None], Spectra(22050, 256)
    spectrogram, checkpoint, losses = spectra.linear(audio), out / "checkpoints" / "last.ckpt", []
    for limit in (1, steps):
        build("voice", out, f"data={corpus}", "language=en-us", f"trainer.max_steps={limit}", "until=train", *words)
        voice = checkpoint_voice(checkpoint, load_checkpoint(checkpoint))
        generator = read_checkpoint_voice(checkpoint, voice).speaking_generator()
        ids = torch.tensor(text_ids(voice, text))
        with torch.no_grad():
            encoded = generator.encode(
                ids, torch.tensor([ids.shape[1]]), spectrogram, torch.tensor([spectrogram.shape[2]])
            )
            losses.append(float(reconstruction_losses(spectra, audio, generator.dec(encoded.latents, None))["mel"]))
    path = encoded.alignment[0]
    assert set(path.diff().tolist()) <= {0, 1}, "the alignment is not monotonic"
    assert path.unique().tolist() == list(range(ids.shape[1])), "the alignment skips a symbol"
    return losses


def noisy_voice(bundle, folder, amount):
    """A copy whose text encoder has noise of `amount` times each weight's spread. It slurs, but is not silent."""

    def damage(copy):
        model, generator = onnx.load(copy / "model.onnx"), np.random.default_rng(0)
        for tensor in model.graph.initializer:
            if tensor.name.startswith("enc_p.encoder.") and tensor.name.endswith(".weight"):
                array = onnx.numpy_helper.to_array(tensor)
                noise = amount * array.std() * generator.standard_normal(array.shape, np.float32)
                tensor.CopyFrom(onnx.numpy_helper.from_array(array + noise, tensor.name))
        onnx.save(model, copy / "model.onnx")

    return damaged_copy(bundle, folder, damage)


def fake_whisper(hear, name="fake recogniser"):
    """A fake that knows every language, and gives `hear(speech)`."""
    return SimpleNamespace(
        name=name,
        description=name,
        knows=lambda _: True,
        transcribe=lambda speech, _: hear(speech),
        transcribe_with_chances=lambda speech, _: (hear(speech), []),
    )
