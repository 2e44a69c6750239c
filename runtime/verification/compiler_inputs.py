"""What Pulsar2 is given beside a graph. It decides how the compiled graph sounds, though no float graph reads it."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath

import numpy as np

from voxkiln.runtime.bundle.calibration import archive_name, compiler_config, config_name, read_calibration
from voxkiln.runtime.bundle.manifest import AXMODEL, Bundle
from voxkiln.runtime.bundle.probes import Tensors
from voxkiln.runtime.storage import read_json
from voxkiln.runtime.targets._axmodel import Port, port_mismatch, read_ports
from voxkiln.runtime.verification.checks import Check
from voxkiln.runtime.verification.consistency import disagreements

# The calibration's peak over the probes'. Below this range speech would clip, and above it lose bits.
PEAK_RATIO = (0.5, 16.0)


def compiler_files(bundle: Bundle, graphs: Sequence[str]) -> Iterator[str]:
    """For each of these static graphs."""
    for file in graphs:
        name = PurePosixPath(file).stem
        yield from (config_name(name), *([f"{name}{AXMODEL}"] if bundle.compiled else []))
        yield from (archive_name(name, tensor) for tensor in read_ports(bundle.file(file))[0])


def config_check(bundle: Bundle, graphs: Sequence[str]) -> Check:
    facts = {}
    for file in graphs:
        name, (inputs, outputs) = PurePosixPath(file).stem, read_ports(bundle.file(file))
        needed, stored = compiler_config(name, list(inputs), list(outputs)), read_json(bundle.file(config_name(name)))
        facts[f"{name}'s config"] = {"what the graph needs": needed, config_name(name): stored}
    return Check.without_faults("compiler configs", None, disagreements(facts), "each suits its graph")


def calibration_check(bundle: Bundle, replayed: Mapping[str, Sequence[Tensors]]) -> Check:
    """`replayed` has what each static graph was fed by the probes."""
    faults = (fault for file, inputs in replayed.items() for fault in _calibration_faults(bundle, file, inputs))
    return Check.without_faults("calibration", None, faults, "it spans what the probes feed each graph")


def _calibration_faults(bundle: Bundle, file: str, replayed: Sequence[Tensors]) -> Iterator[str]:
    name, inputs = PurePosixPath(file).stem, read_ports(bundle.file(file))[0]
    samples = read_calibration(bundle, name, inputs)
    for sample in samples:
        if fault := port_mismatch(inputs, {key: Port(array.dtype, array.shape) for key, array in sample.items()}):
            yield f"{file} does not suit its calibration: {fault}"
            return
    for tensor in inputs:
        calibrated, probed = (np.max([np.abs(each[tensor]).max() for each in side]) for side in (samples, replayed))
        if not PEAK_RATIO[0] * probed <= calibrated <= PEAK_RATIO[1] * probed:
            yield f"{archive_name(name, tensor)} peaks at {calibrated:.3g}, where the probes reach {probed:.3g}"
