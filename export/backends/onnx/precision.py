"""The stage that turns a whole float graph into a smaller one, in fp16, int8 or a mix of the two."""

import math
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import onnx_ir as ir

from voxkiln.convert.graphs import load, serialise
from voxkiln.export.backends.onnx import PrecisionOptions
from voxkiln.quantize.layers import find_layers, fragile_layers
from voxkiln.quantize.mixed import Mix, Search, layer_record, uniform
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.bundle.onnx_file import read_onnx
from voxkiln.runtime.bundle.probes import Tensors
from voxkiln.runtime.chain import tile_marks
from voxkiln.runtime.console import note, warn
from voxkiln.runtime.engines import family_of
from voxkiln.runtime.native.layer_plan import LAYER_PLAN
from voxkiln.runtime.targets.cpu import Cpu
from voxkiln.runtime.verification.chain_verifier import ChainVerifier, ReferenceCase
from voxkiln.runtime.verification.tolerances import REDUCTION, TOLERANCES

# The search leaves the rest of the budget to processors that round differently.
SHARE_SPENT = 0.9
# A smaller ratio of times than this may be only the noise of a busy machine.
SLOWER = 1.15
# Earlier releases would choose the native kernels for a bundle with a plan, and could not read its reduced weights.
PLAN_VERSION = 4


def reduce(options: PrecisionOptions, out: Path, bundle: Path) -> None:
    source = Bundle.open(bundle)
    verifier = family_of(source).verifier(source)
    assert isinstance(verifier, ChainVerifier)
    (spec,) = verifier.specs
    model = load(path := source.file(spec.file))
    load_trial = partial(_Trial, verifier, path, options.budget)
    exact = fragile_layers(model) if source.manifest.has_pulses else ()
    if options.precision == "auto":
        marks = tile_marks(read_onnx(path), path)
        mix = Search(model, load_trial, SHARE_SPENT * options.budget, marks, exact=exact).best(options.prefer)
    else:
        mix = uniform(model, options.precision, exact)
    reduced, made = mix.applied(model), source.linked_into(out)
    (out / spec.file).unlink()
    size = (out / spec.file).write_bytes(serialise(reduced))
    trials = load_trial(reduced), load_trial(model)
    after, before = map(min, zip(*([trial.seconds() for trial in trials] for _ in range(5)), strict=True))
    note(f"  {size / path.stat().st_size:.0%} of the float model's size, {after / before:.0%} of its time")
    if after / before > SLOWER:
        warn(f"precision={options.precision} is slower than fp32 in ONNX Runtime on this machine")
    details = source.manifest.details | {REDUCTION: _account(options, model, mix)}
    version = max(source.manifest.format_version, PLAN_VERSION if LAYER_PLAN in source.manifest.files else 1)
    made.resealed(precision=options.precision, details=details, format_version=version)


class _Trial:
    """Scores a graph on the bundle's probes with the checks that verify will use."""

    def __init__(self, verifier: ChainVerifier[Any], path: Path, budget: float, model: ir.Model) -> None:
        self._cases, self._budget = verifier.cases(), TOLERANCES["waveform", "reduced"].stated(budget)
        # On one core, the scores do not depend on the number of cores, and so neither does the file that is chosen.
        self._graph = Cpu().open_for_one_core(verifier.at_given_durations(ir.to_proto(model), path).SerializeToString())

    def outputs(self) -> Iterator[Tensors]:
        return (self._graph.run(case.inputs_with_durations) for case in self._cases)

    def damage(self, more_inputs: Tensors | None = None) -> float:
        cases = self._cases if more_inputs is None else self._cases[:1]
        return max(self._damage(case, more_inputs or {}) for case in cases)

    def seconds(self) -> float:
        started = time.thread_time()
        self._graph.run(self._cases[0].inputs_with_durations)
        return time.thread_time() - started

    def _damage(self, case: ReferenceCase, more_inputs: Tensors) -> float:
        """Durations and level count as the same share of the budget as they are of their own tolerances."""
        outputs = self._graph.run({**case.inputs_with_durations, **more_inputs})
        checks = case.spectral_checks(outputs, "cpu", self._budget)
        shares = (math.inf if check.value is None or not check.limit else check.value / check.limit for check in checks)
        return self._budget.limit * max(shares)


def _account(options: PrecisionOptions, model: ir.Model, mix: Mix) -> dict[str, Any]:
    layers = [
        layer_record(
            name,
            layer.values.size,
            mix.storage[name],
            "int8" if name in mix.arithmetic else "fp32",
            mix.reasons.get(name, ()),
        )
        for name, layer in find_layers(model).items()
    ]
    return {"budget_db": options.budget, "layers": layers}
