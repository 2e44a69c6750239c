"""A user's ONNX model after a rewrite or quantisation, with a comparison against the original."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnx_ir as ir

from voxkiln.convert.comparison import agreement_db, evaluate
from voxkiln.convert.graphs import load, names, serialise
from voxkiln.convert.rewriter import RewriteOutcome
from voxkiln.runtime.bundle.probes import Tensors
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.storage import replacing

Model = str | Path | onnx.ModelProto
Samples = Tensors | Sequence[Tensors]


@dataclass(frozen=True)
class Converted:
    model: onnx.ModelProto
    # For each output, the lowest SNR over the samples.
    snr_db: dict[str, float]
    bytes_before: int
    bytes_after: int
    rewrites: Sequence[RewriteOutcome] = ()

    @classmethod
    def compared(
        cls, before: ir.Model, after: ir.Model, samples: Sequence[Tensors], rewrites: Sequence[RewriteOutcome] = ()
    ) -> "Converted":
        outputs, content = names(before.graph.outputs), serialise(after)
        runs = list(zip(run_samples(before, samples), run_samples(after, samples), strict=True))
        snr = {name: min(agreement_db(old[name], new[name]) for old, new in runs) for name in outputs}
        return cls(onnx.load_model_from_string(content), snr, len(serialise(before)), len(content), rewrites)

    def save(self, path: str | Path) -> None:
        with replacing(Path(path)) as scratch:
            scratch.write_bytes(self.model.SerializeToString(deterministic=True))

    def __str__(self) -> str:
        lines = [f"{each.rewrite}: {each.matches} matched, {len(each.refusals)} refused" for each in self.rewrites]
        lines += [f"{name}: {snr:.1f} dB SNR against the original" for name, snr in self.snr_db.items()]
        return "\n".join([*lines, f"{self.bytes_before:,} bytes before, {self.bytes_after:,} after"])


def opened(model: Model, samples: Samples) -> tuple[ir.Model, list[Tensors]]:
    """Load the model. Refuses incomplete samples and random outputs, which would make a comparison meaningless."""
    graph = load(model.SerializeToString() if isinstance(model, onnx.ModelProto) else Path(model).expanduser())
    listed = list(samples) if isinstance(samples, Sequence) else [samples]
    wanted = set(names(value for value in graph.graph.inputs if not value.is_initializer()))
    if not listed or any(wanted - sample.keys() for sample in listed):
        raise InputError(f"Give at least one sample, with an array for each input: {', '.join(sorted(wanted))}.")
    first, second = run_samples(graph, listed[:1] * 2)
    if any(not np.array_equal(first[name], second[name], equal_nan=True) for name in first):
        raise InputError("The model gives a different output on each run. Give samples that switch its noise off.")
    return graph, listed


def run_samples(model: ir.Model, samples: Sequence[Tensors]) -> list[Tensors]:
    """The model's outputs for each sample. Arrays are cast to fp16 for the inputs that have that type."""
    halves = set(names(value for value in model.graph.inputs if value.dtype == ir.DataType.FLOAT16))
    cast = [{name: a.astype(np.float16) if name in halves else a for name, a in each.items()} for each in samples]
    return list(evaluate(model, names(model.graph.outputs), cast))
