"""The convert stage: static graphs for every bucket, proven against the source, with all that Pulsar2 needs."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx_ir as ir

from voxkiln.convert.graphs import names, serialise
from voxkiln.export.supertonic.operators import operator_faults
from voxkiln.export.supertonic.options import ConvertOptions
from voxkiln.export.supertonic.parity import Parity
from voxkiln.export.supertonic.pulsar2_files import write_calibration, write_config
from voxkiln.export.supertonic.source import Source
from voxkiln.export.supertonic.static_graphs import StaticGraphs
from voxkiln.export.supertonic.utterances import calibration_utterances
from voxkiln.runtime.console import note, progress
from voxkiln.runtime.engines.supertonic.layout import STEPS, TIME_TABLE
from voxkiln.runtime.engines.supertonic.sampling import BucketFeeds, vocoder_feeds
from voxkiln.runtime.errors import CheckFailed
from voxkiln.runtime.storage import write_json
from voxkiln.runtime.verification.checks import Check, write_checks

# What the manifest's details gain from this stage.
DETAILS = "details.json"


def convert(options: ConvertOptions, out: Path, source: Path) -> None:
    original, buckets = Source(source), options.sorted_buckets
    graphs = StaticGraphs(original, options.exact_snr_db, options.erf_snr_db)
    # Buckets with equal frames share a vocoder. The one with most tokens has the most varied speech for it.
    vocoder_owners = {bucket.frames: bucket for bucket in buckets}.values()
    checks = []
    for bucket in buckets:
        parity = Parity(original, bucket)
        checks.append(_write(out, bucket.estimator, graphs.estimator(bucket, parity), options.allow_operators))
        if bucket in vocoder_owners:
            checks.append(_write(out, bucket.vocoder, graphs.vocoder(bucket, parity), options.allow_operators))
        (out / f"{bucket.rotary}.onnx").write_bytes(graphs.rotary(bucket))
    np.save(out / TIME_TABLE, graphs.time_table)
    # The slow part waits until every graph has passed.
    for bucket in buckets:
        _calibrate(out, original, graphs.feeds(bucket), options, with_vocoder=bucket in vocoder_owners)
    write_json(out / DETAILS, {"buckets": buckets, "erf_snr_db": options.erf_snr_db})
    write_checks(out, [*graphs.checks, *checks])


def _write(out: Path, name: str, model: ir.Model, allowed: Collection[str]) -> Check:
    faults = list(operator_faults(model, allowed))
    for fault in faults:
        note(f"    {fault}")
    if faults:
        raise CheckFailed(
            f"{name} would not compile for the AX650: {faults[0]} ({len(faults)} in all, listed above).\n"
            "If your Pulsar2 takes these operators, name them in allow_operators=[...]."
        )
    (out / f"{name}.onnx").write_bytes(serialise(model))
    write_config(out, name, names(model.graph.inputs), names(model.graph.outputs))
    check = Check.without_faults(f"operators of {name}", None, faults, f"{len(model.graph)} nodes fit the AX650 list")
    return replace(check, reason=f"{check.reason}, not counting {', '.join(allowed)}") if allowed else check


def _calibrate(out: Path, source: Source, feeds: BucketFeeds, options: ConvertOptions, *, with_vocoder: bool) -> None:
    bucket = feeds.bucket
    count = options.calibration_utterances
    spoken = calibration_utterances(source, bucket, options.sorted_buckets, count)
    utterances = list(progress(spoken, f"recording calibration for {bucket}", count))
    steps = (feeds(said.latents[step], said.condition, step) for said in utterances for step in range(STEPS))
    write_calibration(out, bucket.estimator, steps)
    if with_vocoder:
        latents = (vocoder_feeds(said.latents[-1], bucket.frames, source.host.geometry) for said in utterances)
        write_calibration(out, bucket.vocoder, latents)
    frames = [said.latents[0].shape[-1] for said in utterances]
    note(f"  {bucket}: calibrated on {count} utterances of {min(frames)} to {max(frames)} frames")
