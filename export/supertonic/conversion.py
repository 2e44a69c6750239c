"""The convert stage: static graphs for every bucket, proven against the source, with all that Pulsar2 needs."""

from dataclasses import asdict
from pathlib import Path

import numpy as np

from voxkiln.export.backends.pulsar2.static import write_static
from voxkiln.export.supertonic.calibration import calibration_steps, calibration_utterances, least_utterances
from voxkiln.export.supertonic.options import ConvertOptions
from voxkiln.export.supertonic.parity import Parity
from voxkiln.export.supertonic.source import Source
from voxkiln.export.supertonic.static_graphs import StaticGraphs
from voxkiln.export.supertonic.tolerances import RewriteTolerances
from voxkiln.runtime.bundle.calibration import write_calibration
from voxkiln.runtime.console import note, progress
from voxkiln.runtime.engines.supertonic.layout import TIME_TABLE
from voxkiln.runtime.engines.supertonic.sampling import BucketFeeds, StaticEstimator, Vocoder, vocoder_feeds
from voxkiln.runtime.storage import write_json
from voxkiln.runtime.targets.cpu import Cpu
from voxkiln.runtime.verification.checks import write_checks

# This file holds the entries that the stage adds to the manifest's details.
DETAILS = "details.json"


def convert(options: ConvertOptions, out: Path, source: Path) -> None:
    original, buckets = Source(source), options.sorted_buckets
    tolerances = RewriteTolerances.of(original, options.exact_snr_db, options.erf_snr_db)
    note(f"  the source's own rounding error gives an SNR of {tolerances.rounding_snr_db:g} dB")
    graphs = StaticGraphs(original, tolerances.exact_snr_db, tolerances.erf_snr_db)
    # Buckets with equal frames share a vocoder. The bucket with most tokens calibrates it, on the most varied speech.
    vocoder_owners = {bucket.frames: bucket for bucket in buckets}.values()
    checks = []
    for bucket in buckets:
        parity = Parity(original, bucket)
        checks.append(write_static(out, bucket.estimator, graphs.estimator(bucket, parity), options.allow_operators))
        if bucket in vocoder_owners:
            checks.append(write_static(out, bucket.vocoder, graphs.vocoder(bucket, parity), options.allow_operators))
            estimator, vocoder = (Cpu().open(out / f"{name}.onnx") for name in (bucket.estimator, bucket.vocoder))
            sampler = StaticEstimator(estimator, graphs.feeds(bucket))
            checks.append(parity.utterance(sampler, Vocoder(vocoder, original.host.geometry, bucket.frames)))
        (out / f"{bucket.rotary}.onnx").write_bytes(graphs.rotary(bucket))
    np.save(out / TIME_TABLE, graphs.time_table)
    # Calibration is slow, so it starts only after every graph has passed.
    for bucket in buckets:
        _calibrate(out, original, graphs.feeds(bucket), options, with_vocoder=bucket in vocoder_owners)
    write_json(out / DETAILS, {"buckets": buckets, **asdict(tolerances)})
    write_checks(out, [*graphs.checks, *checks])


def _calibrate(out: Path, source: Source, feeds: BucketFeeds, options: ConvertOptions, *, with_vocoder: bool) -> None:
    bucket, asked = feeds.bucket, options.calibration_utterances
    count = max(asked, least_utterances(source))
    spoken = calibration_utterances(source, bucket, options.sorted_buckets, count)
    utterances = list(progress(spoken, f"recording calibration for {bucket}", count))
    steps = (
        feeds(said.latents[step], said.condition, step)
        for index, said in enumerate(utterances)
        for step in calibration_steps(index, asked)
    )
    write_calibration(out, bucket.estimator, steps)
    if with_vocoder:
        latents = (vocoder_feeds(said.latents[-1], bucket.frames, source.host.geometry) for said in utterances)
        write_calibration(out, bucket.vocoder, latents)
    frames = [said.latents[0].shape[-1] for said in utterances]
    note(f"  {bucket}: calibrated on {count} utterances of {min(frames)} to {max(frames)} frames")
