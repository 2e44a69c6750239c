"""A plan of layers for a voice that came without one. It is read from the graph, and proved before it is used."""

import inspect
from contextlib import closing, suppress
from pathlib import Path

import numpy as np

from voxkiln.runtime.audio.measures import snr_db
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.bundle.onnx_file import external_files, read_onnx
from voxkiln.runtime.console import note
from voxkiln.runtime.engines.vits.engine import graph_inputs
from voxkiln.runtime.engines.vits.layout import CONFIG, MODEL
from voxkiln.runtime.engines.vits.noise import draw_noise, with_noise_inputs
from voxkiln.runtime.engines.vits.voice import Voice, read_voice
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.native.layer_plan import LayerPlan
from voxkiln.runtime.plans.vits import layer_plan_of
from voxkiln.runtime.storage import cache_folder, digest, remembered, sha256
from voxkiln.runtime.targets.cpu import Cpu
from voxkiln.runtime.targets.native import Native
from voxkiln.runtime.verification.tolerances import TOLERANCES

# Enough speech for several tiles, so that the proof also covers their seams.
PROBE_SYMBOLS = 40


def proven_plan(voice: Bundle) -> LayerPlan | None:
    """None unless the kernels, following the plan, say what the graph says. The answer is kept in the cache."""
    code = [sha256(Path(file)) for file in (__file__, inspect.getfile(layer_plan_of))]
    found = remembered(cache_folder() / "plans" / digest([voice.content_hashes(), code]), lambda: _plan_as_json(voice))
    return LayerPlan.model_validate(found) if found else None


def _plan_as_json(voice: Bundle) -> dict[str, object] | None:
    # Many architectures share Piper's inputs. Any that differs, or is damaged, is left to ONNX Runtime.
    with suppress(LookupError, ValueError, TypeError, InputError):
        model = read_onnx(path := voice.file(MODEL))
        if external_files(model):
            return None
        plan = layer_plan_of(model, MODEL)
        note("  checking that this voice sounds the same on the native kernels, once")
        inputs = _probe(read_voice(voice.file(CONFIG)))
        expected = next(iter(Cpu().open(with_noise_inputs(model, path).SerializeToString()).run(inputs).values()))
        with closing(Native()) as target:
            actual = np.concatenate(list(target.open_by_plan(voice, plan, with_noise_inputs).stream(inputs)))
        if (
            expected.size == actual.size
            and snr_db(expected.reshape(-1), actual) >= TOLERANCES["waveform", "fp32"].limit
        ):
            return plan.model_dump(mode="json")
    return None


def _probe(voice: Voice) -> dict[str, np.ndarray]:
    generator = np.random.default_rng(0)
    ids = voice.ids(generator.choice(sorted(voice.trained), PROBE_SYMBOLS))
    speaker = max(voice.speakers.values(), default=None)
    return graph_inputs(ids, (voice.noise_scale, 1, voice.noise_w), speaker) | draw_noise(generator, len(ids))
