"""Rewrite float graphs for WebGPU, and choose the layers that may compute in fp16."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import onnx_ir as ir

from voxkiln.convert.rewriter import Rewriter
from voxkiln.convert.rewrites.polyphase_conv import PolyphaseConv
from voxkiln.convert.rewrites.prelu_as_relu import PReluAsRelu
from voxkiln.convert.rewrites.softplus_as_log import SoftplusAsLog
from voxkiln.convert.rewrites.sum_as_add import SumAsAdd
from voxkiln.export.backends.webgpu import WebGpuOptions
from voxkiln.export.lowering import REWRITE_SNR_DB, FloatGraph, Lowering, lower
from voxkiln.quantize.fp16_layers import compute_in_fp16, harmless_in_fp16
from voxkiln.quantize.layers import find_layers, fragile_layers
from voxkiln.quantize.mixed import layer_record, uniform
from voxkiln.runtime.audio.measures import log_mel_distance_db
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.console import note
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.verification.checks import Check
from voxkiln.runtime.verification.tolerances import REDUCTION

# A browser fetches and caches each file whole.
SHARD_BYTES = 256 << 20
# The rest of the budget is for the stored weights, other speech, and adapters that round differently.
ARITHMETIC_SHARE = 0.2
SIMULATED_FRAMES = 48


def convert(options: WebGpuOptions, out: Path, bundle: Path) -> None:
    source = Bundle.open(bundle)
    lower(WebGpuLowering(options, source.manifest.has_pulses), source, out)


@dataclass(frozen=True)
class WebGpuLowering(Lowering):
    options: WebGpuOptions
    has_pulses: bool
    format = "webgpu"
    _layers: list[dict[str, Any]] = field(default_factory=list)

    @property
    def precision(self) -> str:
        return self.options.precision

    @property
    def details(self) -> dict[str, Any]:
        reduction = {"budget_db": self.options.budget, "layers": self._layers}
        return {REDUCTION: reduction} if self.precision == "fp16" else {}

    def lower(self, graph: FloatGraph, out: Path) -> Iterator[Check]:
        model = graph.model
        if graph.spec.role == "device":
            rewrite(work := Rewriter(graph.spec.name, model, graph.samples[:2]))
            yield from (outcome.check() for outcome in work.outcomes if outcome.matches)
            model = work.model
        save(self._in_fp16(graph, model) if self.precision == "fp16" else model, out / graph.spec.file, None)

    def _in_fp16(self, graph: FloatGraph, model: ir.Model) -> ir.Model:
        chosen: list[str] = []
        damage: dict[str, float] = {}
        if graph.spec.role == "device" and graph.spec.gives == "waveform":
            chosen, damage = harmless_in_fp16(
                model,
                graph.sample(SIMULATED_FRAMES) if graph.spec.frames_input else graph.samples[0],
                lambda before, after: log_mel_distance_db(before.reshape(-1), after.reshape(-1), graph.sample_rate),
                ARITHMETIC_SHARE * self.options.budget,
            )
            note(f"  {graph.spec.name}: {len(chosen)} of {len(damage)} convolutions compute in fp16")
        exact = fragile_layers(model) if self.has_pulses else ()
        storage = uniform(model, "fp16", exact)
        for name, layer in find_layers(model).items():
            output = layer.weight.consumers()[0].outputs[0].name or ""
            why = list(storage.reasons.get(name, ()))
            if output in damage and output not in chosen:
                why.append(f"fp16 arithmetic costs {damage[output]:.2f} dB by itself, more than the budget has left")
            computed = "fp16" if output in chosen else "fp32"
            self._layers.append(layer_record(name, layer.values.size, storage.storage[name], computed, why))
        model = compute_in_fp16(model, chosen)
        return uniform(model, "fp16", exact).applied(model)


def rewrite(work: Rewriter) -> None:
    """The rewrites that every device graph needs. Some releases of the runtime get ConvTranspose wrong."""
    if refusals := work.apply(PolyphaseConv(), expected=False, smallest_snr_db=REWRITE_SNR_DB).refusals:
        raise InputError(f"{work.label} cannot be made safe for WebGPU: {refusals[0]}.")
    for lacking in (SumAsAdd(), SoftplusAsLog(), PReluAsRelu()):
        if any(node.op_type == lacking.op_type for node in work.model.graph):
            work.apply(lacking, smallest_snr_db=REWRITE_SNR_DB)


def save(model: ir.Model, path: Path, shard_bytes: int | None) -> list[str]:
    """Returns the names of the weight files, each of at most `shard_bytes`. With None, the graph holds its weights."""
    before = {*path.parent.iterdir(), path}
    if shard_bytes is None:
        ir.save(model, path)
    else:
        ir.save(model, path, external_data=f"{path.name}_data", max_shard_size_bytes=shard_bytes)
    return sorted(file.name for file in path.parent.iterdir() if file not in before)
