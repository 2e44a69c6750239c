"""Lower the precision of any ONNX model, given samples of its input."""

from collections.abc import Sequence
from typing import Literal

import onnx_ir as ir

from voxkiln.convert.comparison import agreement_db
from voxkiln.convert.converted import Converted, Model, Samples, opened, run_samples
from voxkiln.convert.graphs import serialise
from voxkiln.quantize.fp16 import to_fp16
from voxkiln.quantize.mixed import Search, uniform
from voxkiln.runtime.bundle.probes import Tensors
from voxkiln.runtime.errors import CheckFailed, InputError, unknown
from voxkiln.runtime.targets.cpu import Cpu

PRECISIONS = ("fp16", "int8", "auto", "fp16-arithmetic")


def quantize(
    model: Model,
    samples: Samples,
    precision: Literal["fp16", "int8", "auto", "fp16-arithmetic"],
    *,
    smallest_snr_db: float | None = None,
    prefer: Literal["size", "speed"] = "size",
) -> Converted:
    """Raises CheckFailed if an output falls below `smallest_snr_db`, which `auto` needs as its budget."""
    if precision not in PRECISIONS:
        raise unknown("precision", precision, PRECISIONS)
    original, listed = opened(model, samples)
    if precision == "fp16-arithmetic":
        reduced = to_fp16(original)
    elif precision != "auto":
        reduced = uniform(original, precision).applied(original)
    elif smallest_snr_db is None:
        raise InputError("precision auto needs its budget: add smallest_snr_db=, such as 30.")
    else:
        expected, budget = run_samples(original, listed), _percent(smallest_snr_db)
        search = Search(original, lambda candidate: _Trial(candidate, listed, expected), budget, unit="% error")
        reduced = search.best(prefer).applied(original)
    result = Converted.compared(original, reduced, listed)
    name, worst = min(result.snr_db.items(), key=lambda item: item[1])
    if smallest_snr_db is not None and worst < smallest_snr_db:
        raise CheckFailed(
            f"In {precision}, {name} has {worst:.1f} dB SNR, where {smallest_snr_db:g} is the least allowed."
        )
    return result


def _percent(snr_db: float) -> float:
    return float(100 * 10 ** (-snr_db / 20))


class _Trial:
    def __init__(self, model: ir.Model, samples: Sequence[Tensors], expected: Sequence[Tensors]) -> None:
        self._graph, self._samples, self._expected = Cpu().open_for_one_core(serialise(model)), samples, expected

    def outputs(self) -> list[Tensors]:
        return [self._graph.run(sample) for sample in self._samples]

    def damage(self, more_inputs: Tensors | None = None) -> float:
        runs = self.outputs() if more_inputs is None else [self._graph.run({**self._samples[0], **more_inputs})]
        pairs = zip(self._expected, runs, strict=False)
        return _percent(min(agreement_db(before[name], after[name]) for before, after in pairs for name in before))
