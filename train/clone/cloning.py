"""The fit stage: start from the stock voices, fit the prosody, and then fit the timbre."""

import time
from collections.abc import Mapping
from pathlib import Path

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
from voxkiln.train.clone.result import Clone, Facts
from voxkiln.train.clone.short_utterances import ENGLISH_TEACHER, ShortUtterances
from voxkiln.train.clone.starting_voice import sex_of, spread_of, starting_styles
from voxkiln.train.data.prepared import Prepared
from voxkiln.train.kokoro.config import Config
from voxkiln.train.kokoro.model import Kokoro


def clone(
    options: FitOptions, data: Prepared, model: Kokoro, voices: Mapping[str, Styles], identity: str, *, stand_in: bool
) -> Clone:
    """`identity` names the stock model, so that a fit resumes only on the weights that it began with."""
    started = time.monotonic()
    # Sums that are split among threads round differently, so the fit gives torch one thread per task.
    with core_pool():
        recordings = read_recordings(data)
        sex = sex_of(recordings, model, voices, data.language) if options.sex == "auto" else options.sex
        start = starting_styles(voices, data.language, sex)
        styles, spread = (torch.tensor(each, device=model.device) for each in (start, spread_of(voices)))
        examples = fitting_their_texts(data.clips, aligned_examples(recordings, model, styles), stand_in=stand_in)
        fitting = Fitting(model, styles, spread, recordings.denoiser.room, examples, whole=options.fit == "full")

        code = [sha256(file) for file in sorted(Path(__file__).parent.glob("*.py"))]
        symbols = [clip.symbols for clip in data.clips]
        key = digest([identity, data.identity, symbols, options.model_dump(), code])
        saved = Progress(options.checkpoints.expanduser() / f"clone-{options.fit}.pt", key)
        prosody, _ = descend(fitting.prosody(options.steps), options.seed, saved)
        fitting.lean_on(prosody)
        timbre, steps = descend(fitting.timbre(options.steps), options.seed, saved)
        fitted, offsets = fitting.result(prosody | timbre)
        teaching = voices.get(ENGLISH_TEACHER, start) if data.language.startswith("en") else start
        teacher = torch.tensor(teaching, device=model.device)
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
