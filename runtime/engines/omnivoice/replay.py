"""Replay the probes. Reduced precision flips near ties, so the backbone is judged by its logits, not its tokens."""

from collections.abc import Iterator

import numpy as np

from voxkiln.runtime.audio.measures import largest_error
from voxkiln.runtime.bundle.probes import Probe
from voxkiln.runtime.engines.omnivoice.codec import Codec
from voxkiln.runtime.engines.omnivoice.decoding import Backbone, Floats, guided_log_probabilities
from voxkiln.runtime.engines.omnivoice.prompt import Prompt
from voxkiln.runtime.verification.checks import Check
from voxkiln.runtime.verification.tolerances import TOLERANCES

GUIDANCE = 2.0


def logit_error(expected: Floats, actual: Floats) -> float:
    """The mean absolute error over the vocabulary, in the worst cell. NaN if the shapes differ.

    Each cell's mean error is subtracted, since the softmax ignores a constant offset.
    """
    if expected.shape != actual.shape:
        return np.nan
    error = expected.astype(np.float64) - actual
    return float(np.abs(error - error.mean(axis=-1, keepdims=True)).mean(axis=-1).max())


def backbone_checks(backbone: Backbone, probe: Probe, precision: str, target: str) -> Iterator[Check]:
    prompt = Prompt(probe.inputs["ids"], probe.inputs["reference"])
    codes, kept = probe.inputs["target"], probe.inputs["frames"]

    def compared(name: str, expected: str, actual: Floats, remark: str = "") -> Check:
        error = logit_error(probe.outputs[expected], actual[:, kept])
        return TOLERANCES["logits", precision].check(f"{name} pass, {probe.name}", target, error, remark)

    conditional, cache = backbone.whole(prompt, codes)
    unconditional = backbone.unconditional(codes)
    exact, unguided = backbone.logits(conditional), backbone.logits(unconditional)
    yield compared("exact", "conditional", exact)
    yield compared("unconditional", "unconditional", unguided)

    _, first_cache = backbone.whole(prompt, np.full_like(codes, backbone.details.mask_id))
    cost = logit_error(exact, backbone.logits(backbone.cached(first_cache, codes)))
    remark = f", with a fresh cache; one left from the first step is {cost:.3g} from the exact pass"
    yield compared("cached", "conditional", backbone.logits(backbone.cached(cache, codes)), remark)

    # A token passes if it is as likely as the best one, so a tie may fall either way.
    tokens, scores = backbone.choose(conditional, unconditional, GUIDANCE)
    likelihoods = guided_log_probabilities(exact, unguided, GUIDANCE)
    chosen = np.where(np.arange(likelihoods.shape[-1]) == tokens[..., None], likelihoods, -np.inf).max(axis=-1)
    error = largest_error(np.stack([likelihoods.max(axis=-1)] * 2), np.stack([chosen, scores]))
    yield TOLERANCES["chosen tokens", "any"].check(f"choice, {probe.name}", target, error)


def decoder_check(codec: Codec, probe: Probe, target: str) -> Check:
    expected = probe.outputs["audio"]
    error = largest_error(expected, codec.decode(probe.inputs["codes"])) / float(np.abs(expected).max())
    return TOLERANCES["decoded codes", "any"].check(f"decoder, {probe.name}", target, error)


def encoder_check(codec: Codec, probe: Probe, target: str) -> Check:
    expected, actual = probe.outputs["codes"], codec.encode(probe.inputs["audio"])
    share = float(np.mean(expected == actual)) if expected.shape == actual.shape else 0.0
    if codec.notice:
        reason = f"{codec.notice}. To verify the other graphs, add encoder=cpu to the target"
        return Check(f"encoder, {probe.name}", target, "failed", reason=reason)
    return TOLERANCES["codes", "any"].check(f"encoder, {probe.name}", target, share)
