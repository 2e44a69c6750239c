"""The precision stage: a float bundle in, a smaller one out. It serves any family whose engine is `Reducible`."""

import math
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx_ir as ir

from voxkiln.convert.graphs import load, serialise
from voxkiln.pipeline.stages.precision_options import PrecisionOptions
from voxkiln.quantize.layers import find_layers
from voxkiln.quantize.mixed import Mix, Search, layer_record, uniform
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.bundle.onnx_file import read_onnx
from voxkiln.runtime.bundle.probes import Tensors
from voxkiln.runtime.bundle.side_files import side_files
from voxkiln.runtime.console import note, warn
from voxkiln.runtime.engines.vits.tiles import stated_parts
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.native.layer_plan import LAYER_PLAN
from voxkiln.runtime.speaker import Speaker
from voxkiln.runtime.targets.cpu import Cpu
from voxkiln.runtime.verification.limits import REDUCTION
from voxkiln.runtime.verification.reduced import Reducible, ReferenceCase

# The search leaves the rest of the budget to processors that round differently.
SHARE_SPENT = 0.9
# Less than this is the noise of a busy machine.
SLOWER = 1.15


def run(options: PrecisionOptions, out: Path, bundle: Path) -> None:
    with Speaker(source := Bundle.open(bundle)) as speaker:
        engine = speaker.engine
        if not isinstance(engine, Reducible):
            raise InputError(f"A {source.label} bundle does not come in precision={options.precision}.")
        model = load(engine.model_file)

        def load_trial(candidate: ir.Model) -> _Trial:
            return _Trial(engine, candidate, options.budget)

        if options.precision == "auto":
            tiled = stated_parts(read_onnx(engine.model_file), engine.model_file)
            mix = Search(model, load_trial, SHARE_SPENT * options.budget, tiled).best(options.prefer)
        else:
            mix = uniform(model, options.precision)
        reduced = mix.applied(model)
        # The kernels read float weights.
        ignored = shutil.ignore_patterns(engine.model_file.name, LAYER_PLAN)
        shutil.copytree(bundle, out, ignore=ignored, dirs_exist_ok=True)
        size = (out / engine.model_file.name).write_bytes(serialise(reduced))
        trials = load_trial(reduced), load_trial(model)
        after, before = map(min, zip(*([trial.seconds() for trial in trials] for _ in range(5)), strict=True))
        ratio = after / before
        note(f"  {size / engine.model_file.stat().st_size:.0%} of the float model's size, {ratio:.0%} of its time")
        if ratio > SLOWER:
            warn(f"precision={options.precision} is slower than fp32 on this machine")
    details = source.manifest.details | {REDUCTION: _account(options, model, mix)}
    if "side_files" in details:
        details["side_files"] = {name: each for name, each in side_files(source).items() if name != LAYER_PLAN}
    Bundle.seal(out, source.manifest.model_copy(update={"precision": options.precision, "details": details}))


class _Trial:
    """Scores a graph on the bundle's probes with the checks that verify will use."""

    def __init__(self, engine: Reducible, model: ir.Model, budget: float) -> None:
        self._cases, self._budget, self._sample_rate = engine.cases(), budget, engine.bundle.manifest.sample_rate
        # So that the choice, and with it the file, is the same whatever the number of cores.
        self._graph = Cpu().open_for_one_core(engine.repeatable(ir.to_proto(model)).SerializeToString())

    def outputs(self) -> Iterator[Tensors]:
        return (self._graph.run(case.inputs) for case in self._cases)

    def damage(self, more_inputs: Tensors | None = None) -> float:
        cases = self._cases if more_inputs is None else self._cases[:1]
        return max(self._damage(case, more_inputs or {}) for case in cases)

    def seconds(self) -> float:
        started = time.thread_time()
        self._graph.run(self._cases[0].inputs)
        return time.thread_time() - started

    def _damage(self, case: ReferenceCase, more_inputs: Tensors) -> float:
        """Durations and level count as the same share of the budget as they are of their own limits."""
        outputs = self._graph.run({**case.inputs, **more_inputs})
        checks = case.checks(outputs, "cpu", self._sample_rate, self._budget)
        return self._budget * max(math.inf if c.value is None or not c.limit else c.value / c.limit for c in checks)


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
