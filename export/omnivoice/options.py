"""The options of the OmniVoice export."""

from typing import Literal

from pydantic import NonNegativeInt

from voxkiln.export.backends import FamilyTraits
from voxkiln.runtime.options import Options

TRAITS = FamilyTraits(
    "omnivoice",
    own_formats=dict.fromkeys(("lean", "bridge"), ("fp16", "fp32")),
    gives_float_graphs=False,
    why_not_static="OmniVoice attends over the whole prompt and a cache that grows with it, so it cannot be cut into "
    "the fixed tiles that the NPU needs. For that target, use a VITS voice or Supertonic",
)


class ExportOptions(Options):
    format: Literal["lean", "bridge"] = "lean"
    precision: Literal["fp16", "fp32"] = "fp16"
    refresh: NonNegativeInt = 8
