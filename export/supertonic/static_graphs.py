"""Rewrite the estimator and the vocoder for one bucket's fixed shapes, and check each result against a tolerance."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property

import numpy as np
import onnx_ir as ir

from voxkiln.convert.comparison import evaluate
from voxkiln.convert.graphs import load, names, serialise
from voxkiln.convert.rewrite import Rewrite
from voxkiln.convert.rewriter import Rewriter
from voxkiln.convert.rewrites.conv_2d import Conv1dAs2d
from voxkiln.convert.rewrites.cut_to_host import extract
from voxkiln.convert.rewrites.edge_pad import EdgePadAsConcat
from voxkiln.convert.rewrites.fill_padding import FillPadding
from voxkiln.convert.rewrites.fix_shapes import FixShapes
from voxkiln.convert.rewrites.gather_as_slice import GatherAsSlice
from voxkiln.convert.rewrites.tanh_erf import TanhErf
from voxkiln.export.supertonic.cut_points import ROTARY, TIME, estimator_cut
from voxkiln.export.supertonic.parity import Parity
from voxkiln.export.supertonic.source import Source
from voxkiln.export.supertonic.utterances import real_condition
from voxkiln.runtime.bundle.probes import Tensors
from voxkiln.runtime.engines.supertonic import layout
from voxkiln.runtime.engines.supertonic.host import Floats
from voxkiln.runtime.engines.supertonic.layout import STEPS, Bucket
from voxkiln.runtime.engines.supertonic.sampling import (
    BucketFeeds,
    StaticEstimator,
    Vocoder,
    estimator_inputs,
    step_inputs,
    vocoder_feeds,
)
from voxkiln.runtime.errors import CheckFailed, InputError
from voxkiln.runtime.targets import Graph
from voxkiln.runtime.targets.cpu import Cpu
from voxkiln.runtime.verification.checks import Check
from voxkiln.runtime.verification.tolerances import SMALLEST_EXACT_SNR_DB

# Each rewrite is checked on content of this size, which leaves part of every bucket empty.
SAMPLE = Bucket(tokens=27, frames=21)
_EXACT_ADVICE = f"If this is float rounding, exact_snr_db= accepts it, down to {SMALLEST_EXACT_SNR_DB:g}."
_ERF_ADVICE = "The exact rewrites passed. To accept this much error from the approximation, lower erf_snr_db=."


class StaticGraphs:
    """The rewrites that are the same for every bucket are applied once. `checks` collects every check made."""

    def __init__(self, source: Source, exact_snr_db: float, erf_snr_db: float) -> None:
        self.checks: list[Check] = []
        self._source, self._exact_snr_db, self._erf_snr_db = source, exact_snr_db, erf_snr_db
        self._condition = real_condition(source, SAMPLE.tokens)
        noise = source.host.geometry.noise(np.random.default_rng(0), SAMPLE.frames)
        *_, self._latent, self._final_latent = source.estimator.trajectory(noise, self._condition)
        model = load(source.folder / layout.ESTIMATOR)
        cut = estimator_cut(model)
        self._velocity = self._rewritten("the estimator", model, self._dynamic_inputs(STEPS - 1), cut)
        self._host = cut.host
        self._rotaries: dict[Bucket, bytes] = {}

    @cached_property
    def time_table(self) -> Floats:
        steps = evaluate(self._host, [TIME], map(self._dynamic_inputs, range(STEPS)))
        return np.stack([outputs[TIME] for outputs in steps])

    def rotary(self, bucket: Bucket) -> bytes:
        if bucket not in self._rotaries:
            inputs = self._dynamic_inputs(0, bucket)
            tables = extract(self._host, {name: name for name in ROTARY})
            model = self._rewritten(bucket.rotary, tables, inputs, FixShapes(inputs)).model
            _expect_inputs(bucket.rotary, model, ["latent_mask", "text_mask"])
            self._rotaries[bucket] = serialise(model)
        return self._rotaries[bucket]

    def feeds(self, bucket: Bucket) -> BucketFeeds:
        return BucketFeeds(bucket, Cpu().open(self.rotary(bucket)), self.time_table)

    def estimator(self, bucket: Bucket, parity: Parity) -> ir.Model:
        feeds = self.feeds(bucket)
        padded = feeds(self._latent, self._condition, STEPS - 1)
        # The graph may still read the step inputs' shapes, until FixShapes has run.
        example = {**step_inputs(STEPS - 1, STEPS), **padded}
        fill = FillPadding("latent_mask", "lat_last", lambda _: example)
        rewrites = (fill, FixShapes(example), EdgePadAsConcat())
        work = self._rewritten(bucket.estimator, self._velocity.model, self._velocity.samples[0], *rewrites)
        _expect_inputs(bucket.estimator, work.model, list(padded))
        return self._without_erf(work, lambda graph, *rest: parity.estimator(StaticEstimator(graph, feeds), *rest))

    def vocoder(self, bucket: Bucket, parity: Parity) -> ir.Model:
        geometry = self._source.host.geometry
        padded = vocoder_feeds(self._final_latent, bucket.frames, geometry)
        # The release's vocoder is causal and needs no fill. TTSBot feeds these inputs, and it costs little.
        fill = FillPadding("voc_mask", "voc_last", lambda _: padded)
        rewrites = (fill, FixShapes(padded), EdgePadAsConcat(), Conv1dAs2d())
        model = load(self._source.folder / layout.VOCODER)
        work = self._rewritten(bucket.vocoder, model, {"latent": self._final_latent}, *rewrites)
        _expect_inputs(bucket.vocoder, work.model, list(padded))
        return self._without_erf(
            work, lambda graph, *rest: parity.vocoder(Vocoder(graph, geometry, bucket.frames), *rest)
        )

    def _without_erf(self, work: Rewriter, compare: Callable[[Graph, str, float], Check]) -> ir.Model:
        """The one approximation comes last, so that it cannot hide a fault in the exact rewrites."""
        with _advising(_EXACT_ADVICE):
            if (indexing := work.apply(GatherAsSlice(), expected=False)).matches:
                self.checks.append(indexing.check())
            self.checks.append(compare(Cpu().open(serialise(work.model)), "before the Erf rewrite", self._exact_snr_db))
        with _advising(_ERF_ADVICE):
            self.checks.append(work.apply(TanhErf(), smallest_snr_db=self._erf_snr_db).check())
            self.checks.append(compare(Cpu().open(serialise(work.model)), "after the Erf rewrite", self._erf_snr_db))
        return work.model

    def _rewritten(self, label: str, model: ir.Model, sample: Tensors, *rewrites: Rewrite) -> Rewriter:
        work = Rewriter(label, model, [sample])
        with _advising(_EXACT_ADVICE):
            self.checks += [work.apply(rewrite, smallest_snr_db=self._exact_snr_db).check() for rewrite in rewrites]
        return work

    def _dynamic_inputs(self, step: int, bucket: Bucket | None = None) -> Tensors:
        return estimator_inputs(self._latent, self._condition, bucket) | step_inputs(step, STEPS)


def _expect_inputs(label: str, model: ir.Model, wanted: list[str]) -> None:
    if odd := set(names(model.graph.inputs)) ^ set(wanted):
        raise InputError(
            f"The source has an unknown structure: {label} should take {', '.join(wanted)}.\n"
            f"It differs in {', '.join(sorted(odd))}."
        )


@contextmanager
def _advising(advice: str) -> Iterator[None]:
    try:
        yield
    except CheckFailed as error:
        raise CheckFailed(f"{error} {advice}") from None
