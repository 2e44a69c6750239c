"""OmniVoice: a bidirectional transformer that reveals masked audio codes in steps, and its codec."""

from voxkiln.runtime.backends import webgpu
from voxkiln.runtime.engines import Family
from voxkiln.runtime.engines.omnivoice.engine import OmniVoiceEngine
from voxkiln.runtime.engines.omnivoice.verifier import OmniVoiceVerifier

FAMILY = Family(
    OmniVoiceEngine,
    OmniVoiceVerifier,
    # Its exporter writes the graphs for the device itself, so no back end needs to know them.
    graph_specs=lambda _: [],
    graph_names=lambda _: ["backbone", "decoder", "encoder"],
    fallbacks=("encoder",),
    own_formats=dict.fromkeys(("lean", "bridge"), webgpu.DESCRIPTOR),
)
