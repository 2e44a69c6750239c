"""Rewrite float graphs to a fixed length, in the operators that the AX650's compiler takes."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import onnx_ir as ir

from voxkiln.convert.comparison import agreement_db, value_shapes
from voxkiln.convert.graphs import names, serialise
from voxkiln.convert.rewriter import Rewriter
from voxkiln.convert.rewrites.conv_2d import Conv1dAs2d
from voxkiln.convert.rewrites.fix_shapes import FixShapes
from voxkiln.convert.rewrites.mask_padding import MaskPadding
from voxkiln.convert.rewrites.polyphase_conv import PolyphaseConv
from voxkiln.export.backends.pulsar2.files import write_instructions
from voxkiln.export.backends.pulsar2.operators import operator_faults
from voxkiln.export.backends.pulsar2.options import Pulsar2Options
from voxkiln.export.lowering import REWRITE_SNR_DB, FloatGraph, Lowering, lower, recorded_inputs
from voxkiln.runtime.bundle.calibration import compiler_config, config_name, write_calibration
from voxkiln.runtime.bundle.graph_spec import MASK, GraphSpec
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.console import note
from voxkiln.runtime.errors import CheckFailed, InputError
from voxkiln.runtime.storage import write_json
from voxkiln.runtime.targets.cpu import Cpu
from voxkiln.runtime.verification.checks import Check
from voxkiln.runtime.wrappers import Bucketed, padded_to


def convert(options: Pulsar2Options, out: Path, bundle: Path) -> None:
    lower(Pulsar2Lowering(options), Bundle.open(bundle), out)


@dataclass(frozen=True)
class Pulsar2Lowering(Lowering):
    options: Pulsar2Options
    format = "pulsar2"

    @property
    def precision(self) -> str:
        # It becomes u16 when the graphs are compiled.
        return "fp32"

    def accept(self, spec: GraphSpec) -> None:
        if spec.role == "host":
            return
        if spec.frames_input is None:
            raise InputError(f"The {spec.name} graph cannot be cut to one length, so format=pulsar2 is not for it.")
        # Below this, most of every tile would be overlap.
        if self.options.tile_frames < (fewest := 3 * spec.receptive_field):
            raise InputError(
                f"tile_frames={self.options.tile_frames} is too short: tiles of the {spec.name} overlap by "
                f"{spec.receptive_field} frames on each side. Use {fewest} or more."
            )

    def lower(self, graph: FloatGraph, out: Path) -> Iterator[Check]:
        spec, frames = graph.spec, self.options.tile_frames
        if spec.role == "host":
            return
        # Part of the tile stays empty, since a full one would pass with no mask at all.
        sample = graph.sample(frames * 2 // 3)
        lay_out = partial(padded_to, frames, spec.frames_input or "")
        masking = MaskPadding(MASK, frames * 2 // 3, value_shapes(graph.model, sample), lay_out)
        work = Rewriter(spec.name, graph.model, [sample])
        for rewrite in (masking, PolyphaseConv(), FixShapes(lay_out(sample)), Conv1dAs2d()):
            if (outcome := work.apply(rewrite, expected=False, smallest_snr_db=REWRITE_SNR_DB)).matches:
                yield outcome.check()
        yield write_static(out, Path(spec.file).stem, work.model, self.options.allow_operators)
        yield self._parity(graph, out / spec.file)

    def finish(self, lowered: Bundle) -> None:
        count = self.options.calibration_utterances
        for file, samples in recorded_inputs(lowered, count, "recording calibration", every_voice=True).items():
            write_calibration(lowered.folder, Path(file).stem, samples)
            note(f"  {file}: calibrated on {len(samples)} tiles")
        write_instructions(lowered.folder)

    def _parity(self, graph: FloatGraph, path: Path) -> Check:
        frames = self.options.tile_frames
        dynamic, static = Cpu().open(serialise(graph.model)), Bucketed(Cpu().open(path), graph.spec, frames)
        lengths, scores = (1, frames // 3, frames - 1, frames), []
        for sample in map(graph.sample, lengths):
            expected, actual = dynamic.run(sample), static.run(sample)
            scores += [agreement_db(expected[name], actual[name]) for name in expected]
        what = f"SNR against the dynamic graph at {', '.join(map(str, lengths))} frames, dB"
        return Check.at_least(f"static {graph.spec.name}", None, float(np.min(scores)), REWRITE_SNR_DB, what)


def write_static(out: Path, name: str, model: ir.Model, allowed: Collection[str]) -> Check:
    """Write a static graph and its compiler config. Raises CheckFailed if the compiler would refuse it."""
    faults = list(operator_faults(model, allowed))
    for fault in faults:
        note(f"    {fault}")
    if faults:
        raise CheckFailed(
            f"{name} would not compile for the AX650: {faults[0]} ({len(faults)} in all, listed above).\n"
            "If your Pulsar2 takes these operators, name them in allow_operators=[...]."
        )
    (out / f"{name}.onnx").write_bytes(serialise(model))
    write_json(out / config_name(name), compiler_config(name, names(model.graph.inputs), names(model.graph.outputs)))
    check = Check.without_faults(f"operators of {name}", None, faults, f"{len(model.graph)} nodes fit the AX650 list")
    return replace(check, reason=f"{check.reason}, not counting {', '.join(allowed)}") if allowed else check
