"""The fit stage: start from the stock voices, fit the prosody, and then fit the timbre."""

import time
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch

from voxkiln.eval.devices import torch_device
from voxkiln.eval.scorers.speaker import SpeakerEncoder
from voxkiln.eval.side_by_side import core_pool
from voxkiln.runtime.console import duration, note
from voxkiln.runtime.engines.kokoro.package import Styles, Weights
from voxkiln.runtime.storage import digest, sha256
from voxkiln.train.clone.descent import Progress, descend
from voxkiln.train.clone.examples import aligned_examples, fitting_their_texts, read_recordings
from voxkiln.train.clone.options import FitOptions
from voxkiln.train.clone.problems import Fitting
from voxkiln.train.clone.result import Clone, Facts, Sex, voice_prefix
from voxkiln.train.clone.short_utterances import TEACHER, ShortUtterances
from voxkiln.train.data.prepared import Prepared
from voxkiln.train.kokoro.config import Config
from voxkiln.train.kokoro.model import Kokoro

FEMALE_FROM_HZ = 160
# The row of a voice that a sentence of ordinary length uses.
TYPICAL_ROW = 100
# The typical standard deviation of a style value across the stock voices, used if the source has too few voices.
USUAL_SPREAD, FEWEST_FOR_A_SPREAD = 0.15, 8


def clone(
    options: FitOptions, data: Prepared, model: Kokoro, voices: Mapping[str, Styles], identity: str, *, stand_in: bool
) -> Clone:
    """`identity` names the stock model, so that a fit resumes only on the weights that it began with."""
    started = time.monotonic()
    # Sums that are split among threads round differently, so the fit gives torch one thread per task.
    with core_pool():
        recordings = read_recordings(data)
        by_pitch: Sex = "female" if recordings.pitch[1] >= FEMALE_FROM_HZ else "male"
        sex = by_pitch if options.sex == "auto" else options.sex
        start = _starting_styles(voices, voice_prefix(data.language, sex))
        styles, spread = (torch.tensor(each, device=model.device) for each in (start, _spread(voices)))
        examples = fitting_their_texts(data.clips, aligned_examples(recordings, model, styles), stand_in=stand_in)
        fitting = Fitting(model, styles, spread, recordings.room, examples, whole=options.fit == "full")

        code = [sha256(file) for file in sorted(Path(__file__).parent.glob("*.py"))]
        symbols = [clip.symbols for clip in data.clips]
        key = digest([identity, data.identity, symbols, options.model_dump(), code])
        saved = Progress(options.checkpoints.expanduser() / f"clone-{options.fit}.pt", key)
        prosody, _ = descend(fitting.prosody(options.steps), options.seed, saved)
        fitting.lean_on(prosody)
        timbre, steps = descend(fitting.timbre(options.steps), options.seed, saved)
        fitted, offsets = fitting.result(prosody | timbre)
        if data.language.startswith("en") and TEACHER in voices:
            teacher = torch.tensor(voices[TEACHER], device=model.device)
            if (short := ShortUtterances(model, teacher, spread, symbols, recordings.pitch[1])).phrases:
                problems = short.prosody(options.steps), short.timbre(options.steps, model.moved_by(timbre), fitted)
                first, second = (descend(problem, options.seed, saved)[0] for problem in problems)
                fitted = short.blended_into(fitted, first | second)
    saved.discard()
    arithmetic = str(model.dtype).removeprefix("torch.")
    note(f"  the fit took {duration(time.monotonic() - started)}, in {arithmetic} on {model.device.type}")
    facts = Facts(
        language=data.language,
        sex=sex,
        clips=len(fitting.examples),
        corpus_seconds=round(sum(example.clip.samples for example in fitting.examples) / data.sample_rate, 1),
        steps=steps,
        models_in_the_loss=[SpeakerEncoder.name],
    )
    return Clone(facts, fitted.cpu().numpy(), start, offsets)


def model_for(options: FitOptions, config: Config, weights: Weights) -> Kokoro:
    """Load Kokoro, on a GPU if there is one. The decoder uses bfloat16 where supported, which is twice as fast."""
    device = torch.device(torch_device(options.device, "clone.device"))
    has_bf16 = torch.cuda.is_bf16_supported(False) if device.type == "cuda" else torch.cpu._is_avx512_bf16_supported()
    return Kokoro.of(config, weights, device, torch.bfloat16 if has_bf16 else torch.float32)


def _starting_styles(voices: Mapping[str, Styles], prefix: str) -> Styles:
    """The mean of the stock voices of that language and sex, or else of that sex, or else of all."""
    # The two kinds of English have the same sounds, and more voices make a steadier mean.
    letters = "ab" if prefix[0] in "ab" else prefix[0]
    of_the_sex = [name for name in voices if name[1] == prefix[1]]
    names = [name for name in of_the_sex if name[0] in letters] or of_the_sex or [*voices]
    return np.asarray(np.mean([voices[name] for name in sorted(names)], axis=0), np.float32)


def _spread(voices: Mapping[str, Styles]) -> Styles:
    """Each style value's standard deviation across the stock voices. The fit moves the value in this unit."""
    rows = np.stack([voices[name][TYPICAL_ROW] for name in sorted(voices)])
    return np.asarray(rows.std(axis=0) if len(rows) >= FEWEST_FOR_A_SPREAD else np.full_like(rows[0], USUAL_SPREAD))
