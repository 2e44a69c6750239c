"""The convert stage: static graphs for every bucket, proven against the source, with all that Pulsar2 needs."""

from pathlib import Path

import numpy as np

from voxkiln.export.backends.pulsar2.static import write_static
from voxkiln.export.supertonic.options import ConvertOptions
from voxkiln.export.supertonic.parity import Parity
from voxkiln.export.supertonic.source import Source
from voxkiln.export.supertonic.static_graphs import StaticGraphs
from voxkiln.export.supertonic.utterances import calibration_utterances
from voxkiln.runtime.bundle.calibration import write_calibration
from voxkiln.runtime.console import note, progress
from voxkiln.runtime.engines.supertonic.layout import STEPS, TIME_TABLE
from voxkiln.runtime.engines.supertonic.sampling import BucketFeeds, vocoder_feeds
from voxkiln.runtime.storage import write_json
from voxkiln.runtime.verification.checks import write_checks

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
        checks.append(write_static(out, bucket.estimator, graphs.estimator(bucket, parity), options.allow_operators))
        if bucket in vocoder_owners:
            checks.append(write_static(out, bucket.vocoder, graphs.vocoder(bucket, parity), options.allow_operators))
        (out / f"{bucket.rotary}.onnx").write_bytes(graphs.rotary(bucket))
    np.save(out / TIME_TABLE, graphs.time_table)
    # The slow part waits until every graph has passed.
    for bucket in buckets:
        _calibrate(out, original, graphs.feeds(bucket), options, with_vocoder=bucket in vocoder_owners)
    write_json(out / DETAILS, {"buckets": buckets, "erf_snr_db": options.erf_snr_db})
    write_checks(out, [*graphs.checks, *checks])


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
