"""Apply rewrites by name."""

from collections.abc import Callable, Sequence

import onnx_ir as ir

from voxkiln.convert.comparison import value_shapes
from voxkiln.convert.converted import Converted, Model, Samples, opened
from voxkiln.convert.fast_paths import FAST_PATHS, SMALLEST_SNR_DB
from voxkiln.convert.rewrite import Rewrite
from voxkiln.convert.rewriter import Rewriter
from voxkiln.convert.rewrites.conv_2d import Conv1dAs2d
from voxkiln.convert.rewrites.edge_pad import EdgePadAsConcat
from voxkiln.convert.rewrites.fix_shapes import FixShapes
from voxkiln.convert.rewrites.gather_as_slice import GatherAsSlice
from voxkiln.convert.rewrites.polyphase_conv import PolyphaseConv
from voxkiln.convert.rewrites.tanh_erf import TanhErf
from voxkiln.runtime.bundle.probes import Tensors
from voxkiln.runtime.errors import unknown

# The rewrites that can be chosen by name, because a sample of the model's input is all that they need.
_BY_NAME: dict[str, Callable[..., Rewrite]] = {
    kind.name: kind
    for kind in (*FAST_PATHS, FixShapes, EdgePadAsConcat, GatherAsSlice, Conv1dAs2d, PolyphaseConv, TanhErf)
}
REWRITES = tuple(_BY_NAME)


def apply_rewrites(
    model: Model, samples: Samples, rewrites: Sequence[str] | None = None, *, smallest_snr_db: float | None = None
) -> Converted:
    """Without `rewrites`, applies the CPU fast paths. Raises CheckFailed, naming the node, if an output changes."""
    if isinstance(rewrites, str):
        rewrites = [rewrites]
    chosen = [kind.name for kind in FAST_PATHS] if rewrites is None else rewrites
    if unknown_names := [name for name in chosen if name not in _BY_NAME]:
        raise unknown("rewrite", unknown_names[0], REWRITES)
    original, listed = opened(model, samples)
    work = Rewriter("the model", original, listed)
    for name in chosen:
        rewrite = _create(_BY_NAME[name], work.model, listed[0])
        tolerance = min(rewrite.smallest_snr_db, SMALLEST_SNR_DB) if smallest_snr_db is None else smallest_snr_db
        work.apply(rewrite, expected=False, smallest_snr_db=tolerance)
    return Converted.compared(original, work.model, listed, work.outcomes)


def _create(kind: Callable[..., Rewrite], model: ir.Model, sample: Tensors) -> Rewrite:
    if kind in FAST_PATHS:
        return kind(value_shapes(model, sample))
    arguments = [sample] if kind == FixShapes else []
    return kind(*arguments)
