"""The rewrites that make a float graph faster on a CPU without changing its result."""

from collections.abc import Sequence

import onnx_ir as ir

from voxkiln.convert.comparison import value_shapes
from voxkiln.convert.graphs import share_small_constants
from voxkiln.convert.rewriter import Rewriter
from voxkiln.convert.rewrites.cosine_snake import CosineSnake
from voxkiln.convert.rewrites.fuse_instance_norm import FuseInstanceNorm
from voxkiln.convert.rewrites.narrow_conv_2d import NarrowConv2d
from voxkiln.convert.rewrites.winograd_conv import WinogradConv
from voxkiln.runtime.bundle.probes import Tensors
from voxkiln.runtime.console import progress
from voxkiln.runtime.errors import CheckFailed

# The fast paths reorder long sums, and a vocoder magnifies the change in rounding.
SMALLEST_SNR_DB = 65.0
FAST_PATHS = (FuseInstanceNorm, CosineSnake, NarrowConv2d, WinogradConv)


def speed_up(label: str, model: ir.Model, samples: Sequence[Tensors]) -> tuple[ir.Model, dict[str, int]]:
    """The new graph, and how often each rewrite matched.

    Each rewrite is checked on all `samples`. The graph is tuned to the first, so that should have a typical length.
    """
    work, shapes = Rewriter(label, model, samples), None
    for index in progress(range(len(FAST_PATHS)), "rewriting for speed", len(FAST_PATHS)):
        shapes = shapes or value_shapes(work.model, samples[0])
        try:
            if work.apply(FAST_PATHS[index](shapes), expected=False, smallest_snr_db=SMALLEST_SNR_DB).matches:
                shapes = None
        except CheckFailed as error:
            raise CheckFailed(f"{error} Add fast=false to export the plain graph.") from None
    if work.model is not model:
        share_small_constants(work.model)
    return work.model, {outcome.rewrite: outcome.matches for outcome in work.outcomes if outcome.matches}
