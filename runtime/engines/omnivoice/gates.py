"""Replay the probes. Reduced precision flips near ties, so the backbone is judged by its logits, not its tokens."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from voxkiln.runtime.audio.measures import largest_error
from voxkiln.runtime.bundle.probes import Probe
from voxkiln.runtime.engines.omnivoice.codec import Codec
from voxkiln.runtime.engines.omnivoice.decoding import Backbone, Floats, guided_log_probabilities
from voxkiln.runtime.engines.omnivoice.prompt import Prompt
from voxkiln.runtime.verification.checks import Check

# On the published weights omnivoice.cpp logs a mean logit error of 0.10 for 8 bits and of 0.77 for 4.
LARGEST_LOGIT_ERROR = {"fp16": 0.2, "fp32": 2e-3}
LARGEST_CHOICE_ERROR = 0.01
# WGSL lets a sine be off by 2⁻¹¹, and the decoder passes through 36 of them.
LARGEST_SAMPLE_ERROR = 5e-3
# A near tie in one codebook changes that frame's later codes too.
SMALLEST_CODE_AGREEMENT = 0.9
GUIDANCE = 2.0


def logit_error(expected: Floats, actual: Floats) -> float:
    """The mean absolute error over the vocabulary, in the worst cell. NaN if the shapes differ.

    What a cell's logits share is left out, since the softmax ignores it.
    """
    if expected.shape != actual.shape:
        return np.nan
    error = expected.astype(np.float64) - actual
    return float(np.abs(error - error.mean(axis=-1, keepdims=True)).mean(axis=-1).max())


def backbone_checks(backbone: Backbone, probe: Probe, precision: str, target: str) -> Iterator[Check]:
    prompt = Prompt(probe.inputs["ids"], probe.inputs["reference"])
    codes, kept = probe.inputs["target"], probe.inputs["frames"]

    def gate(name: str, expected: str, actual: Floats, remark: str = "") -> Check:
        error = logit_error(probe.outputs[expected], actual[:, kept])
        what = f"centred logit error against the source{remark}"
        return Check.at_most(f"{name} pass, {probe.name}", target, error, LARGEST_LOGIT_ERROR[precision], what)

    conditional, cache = backbone.whole(prompt, codes)
    unconditional = backbone.unconditional(codes)
    exact, unguided = backbone.logits(conditional), backbone.logits(unconditional)
    yield gate("exact", "conditional", exact)
    yield gate("unconditional", "unconditional", unguided)

    _, first_cache = backbone.whole(prompt, np.full_like(codes, backbone.details.mask_id))
    cost = logit_error(exact, backbone.logits(backbone.cached(first_cache, codes)))
    remark = f", with a fresh cache; one left from the first step is {cost:.3g} from the exact pass"
    yield gate("cached", "conditional", backbone.logits(backbone.cached(cache, codes)), remark)

    # A token passes if it is as likely as the best one, so a tie may fall either way.
    tokens, scores = backbone.choose(conditional, unconditional, GUIDANCE)
    likelihoods = guided_log_probabilities(exact, unguided, GUIDANCE)
    chosen = np.where(np.arange(likelihoods.shape[-1]) == tokens[..., None], likelihoods, -np.inf).max(axis=-1)
    error = largest_error(np.stack([likelihoods.max(axis=-1)] * 2), np.stack([chosen, scores]))
    what = "error in the log probability of the guided choice"
    yield Check.at_most(f"choice, {probe.name}", target, error, LARGEST_CHOICE_ERROR, what)


def decoder_check(codec: Codec, probe: Probe, target: str) -> Check:
    expected = probe.outputs["audio"]
    error = largest_error(expected, codec.decode(probe.inputs["codes"])) / float(np.abs(expected).max())
    return Check.at_most(f"decoder, {probe.name}", target, error, LARGEST_SAMPLE_ERROR, "largest error over the peak")


def encoder_check(codec: Codec, probe: Probe, target: str) -> Check:
    expected, actual = probe.outputs["codes"], codec.encode(probe.inputs["audio"])
    share = float(np.mean(expected == actual)) if expected.shape == actual.shape else 0.0
    what = "share of codes equal to the source's" + (f"; {codec.notice}" if codec.notice else "")
    check = Check.at_least(f"encoder, {probe.name}", target, share, SMALLEST_CODE_AGREEMENT, what)
    return replace(check, caveat="the encoder ran on the CPU") if codec.notice else check
