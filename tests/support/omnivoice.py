"""Stand-in OmniVoice bundles, built once for all the tests that need them."""

import shutil
import tempfile
from functools import cache
from pathlib import Path
from unittest import mock

import numpy as np
import onnx_ir as ir
from safetensors.numpy import load_file, save_file

from tests.support import build, unavailable
from voxkiln.export.omnivoice.stand_in import write_stand_in
from voxkiln.runtime import TargetUnavailable, load
from voxkiln.runtime.audio.files import write_audio
from voxkiln.runtime.bundle.onnx_file import external_files, read_onnx
from voxkiln.runtime.bundle.probes import read_probes
from voxkiln.runtime.engines import Request
from voxkiln.runtime.engines.omnivoice.prompt import Prompt
from voxkiln.runtime.engines.omnivoice.reader import OmniVoiceSettings
from voxkiln.runtime.targets._onnxruntime import Session

RATE = 24000
WORDS = "We fired the kiln"


@cache
def _for_the_whole_run():
    return tempfile.TemporaryDirectory()


def _scratch():
    return Path(tempfile.mkdtemp(dir=_for_the_whole_run().name))


@cache
def checkpoint():
    write_stand_in(folder := _scratch())
    return folder


@cache
def bundle(format="lean", precision="fp16"):
    words = (f"source={checkpoint()}", f"format={format}", f"precision={precision}", "until=export")
    return build("omnivoice", _scratch(), *words)


def edited_checkpoint(folder, edit, file="model.safetensors"):
    """A copy of the stand-in in which `edit(tensors)` has changed one file's tensors."""
    copy = Path(shutil.copytree(checkpoint(), folder / "checkpoint"))
    tensors = load_file(copy / file)
    edit(tensors)
    save_file(tensors, copy / file)
    return copy


def edit_graph(path, edit):
    """Let `edit(graph)` change a model file. Its weights stay in the same files."""
    apart = external_files(read_onnx(path))
    model = ir.external_data.load_to_model(ir.load(path))
    edit(model.graph)
    ir.save(model, path, external_data=apart[0] if apart else None)


def recording(path, seconds=1.5, level=0.2, rate=RATE):
    """Two buzzing syllables, with a long pause between them and silence around them."""
    time = np.arange(round(seconds / 2 * rate)) / rate
    syllable = level * (np.sin(2 * np.pi * 150 * time * (1 + 0.1 * time)) + 0.5 * np.sin(2 * np.pi * 730 * time))
    gap = np.zeros(round(0.613 * rate))
    write_audio(path, np.concatenate([gap, syllable, gap, syllable[::-1], gap]).astype(np.float32), rate)
    return path


def codes(speaker, text, voice=None, language=None, speed=1.0, seed=0, **settings):
    """The codes of each piece."""
    request = Request(text, voice and str(voice), language, speed, seed, OmniVoiceSettings(**settings))
    return [piece for piece, _ in speaker.engine.codes(request)]


def speaker_on(target, folder):
    try:
        return load(folder, target)
    except TargetUnavailable as error:
        return unavailable(f"{error} Sourcing .ci/setup/omnivoice.sh provides it.")


def probe(speaker, group, name):
    return next(probe for probe in read_probes(speaker.bundle, group) if probe.name == name)


def failures(checks):
    return [check.name for check in checks if check.status == "failed"]


def step_bytes(folder, prefix=200, frames=300):
    """The size of every graph output in one cached step with guidance, whether or not it leaves the device."""
    backbone, target = load(folder).engine.backbone, np.full((8, frames), 1024)
    _, cached = backbone.whole(Prompt(np.arange(prefix // 2), target[:, : prefix // 2] - 1), target)
    run, sizes = Session.run, []

    def counted(session, inputs):
        outputs = run(session, inputs)
        sizes.extend(output.nbytes for output in outputs.values())
        return outputs

    with mock.patch.object(Session, "run", counted):
        backbone.choose(backbone.cached(cached, target), backbone.unconditional(target), 2.0)
    return sum(sizes)
