"""Static graphs for Axera's Pulsar2 compiler, with the config and the calibration that decide how they will sound."""

from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

import numpy as np

from voxkiln.runtime.backends import Descriptor
from voxkiln.runtime.bundle.calibration import archive_name, compiler_config, config_name, read_calibration
from voxkiln.runtime.bundle.manifest import AXMODEL, Bundle
from voxkiln.runtime.bundle.probes import Tensors, is_of_first_release
from voxkiln.runtime.placement import Placement
from voxkiln.runtime.storage import read_json
from voxkiln.runtime.targets._axmodel import Port, port_mismatch, read_ports
from voxkiln.runtime.verification.checks import Check
from voxkiln.runtime.verification.consistency import StatedValues, disagreements
from voxkiln.runtime.verification.tolerances import SIMULATED

# The range of the calibration's peak divided by the probes' peak. Below it speech would clip, and above it lose bits.
PEAK_RATIO = (0.5, 16.0)


class Pulsar2(Descriptor):
    def required_files(self, bundle: Bundle, device_files: Sequence[str]) -> Iterator[str]:
        for file in device_files:
            name = PurePosixPath(file).stem
            yield from (config_name(name), *([f"{name}{AXMODEL}"] if bundle.compiled else []))
            yield from (archive_name(name, tensor) for tensor in read_ports(bundle.file(file))[0])

    def file_checks(self, bundle: Bundle, device_files: Sequence[str]) -> Iterator[Check]:
        facts = {}
        for file in device_files:
            name, (inputs, outputs) = PurePosixPath(file).stem, read_ports(bundle.file(file))
            needed, stored = compiler_config(name, [*inputs], [*outputs]), read_json(bundle.file(config_name(name)))
            facts[f"{name}'s config"] = {"what the graph needs": needed, config_name(name): stored}
        faults = list(disagreements(facts))
        if bundle.compiled and not bundle.manifest.details.get(SIMULATED) and not is_of_first_release(bundle):
            faults.append("the figures of target u16, which set the compiled graphs' tolerances, are absent")
        yield Check.without_faults("compiler configs", None, faults, "each config suits its graph")

    def expected_precision(self, bundle: Bundle) -> StatedValues:
        # The first release wrote u16 even where nothing was compiled.
        return {} if is_of_first_release(bundle) else {"its files": "u16" if bundle.compiled else "fp32"}

    def observing(self, bundle: Bundle, placement: Placement, replay: Iterator[Check]) -> Iterator[Check]:
        recorded: dict[str, list[Tensors]] = {}
        placement.recorded = recorded
        yield from replay
        faults = [fault for file, inputs in recorded.items() for fault in _calibration_faults(bundle, file, inputs)]
        faults += [] if recorded else ["the probes ran no device graph"]
        yield Check.without_faults("calibration", None, faults, "it spans what the probes feed each graph")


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


DESCRIPTOR = Pulsar2(("pulsar2", "axera"), previews=("u16",), graphs="static")
