"""Kokoro as one whole float graph."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx_ir as ir

from voxkiln.convert.fast_paths import speed_up
from voxkiln.convert.graphs import load, serialise
from voxkiln.export.kokoro.fetch import ONNX
from voxkiln.export.kokoro.graph import float_model
from voxkiln.export.kokoro.native import cuts_in, layer_plan_of, stored_names
from voxkiln.export.kokoro.source import Source
from voxkiln.export.native import write_layer_plan
from voxkiln.runtime.bundle.probes import Tensors
from voxkiln.runtime.engines.kokoro.package import graph_inputs


def write_float_graph(
    path: Path, kokoro: Source, folder: Path, published: Path | None, *, fast: bool
) -> dict[str, Any]:
    """Returns the entries to add to the manifest's details. `folder` is the read stage's output.

    The source's graph is kept if it has one. Our graph rounds the pitch's last bit differently, and the error
    accumulates in the phase: the speech sounds the same, but its SNR against the source is only 26 dB.
    """
    if published and (published / ONNX).exists():
        model = load(published / ONNX)
    else:
        model = ir.from_proto(float_model(kokoro.config, kokoro.weights))
    details: dict[str, Any] = {"rewrites": {}}
    if fast:
        cuts = cuts_in(model, stored_names(model, kokoro.weights))
        model, details["rewrites"] = speed_up("Kokoro", model, [_longest_probe(kokoro, folder)])
        plan = layer_plan_of(path.name, kokoro.config, cuts, stored_names(model, kokoro.weights))
        details["side_files"] = write_layer_plan(plan, path.parent)
    path.write_bytes(serialise(model))
    return details


def _longest_probe(kokoro: Source, folder: Path) -> Tensors:
    cases = []
    for path in sorted((folder / "probes" / "model").glob("[!.]*.npz")):
        with np.load(path, allow_pickle=False) as probe:
            cases.append(graph_inputs(probe["in.ids"].tolist(), kokoro.voices[str(probe["in.voice"])]))
    return max(cases, key=lambda inputs: inputs["input_ids"].size)
