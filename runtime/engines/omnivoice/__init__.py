"""OmniVoice: a bidirectional transformer that reveals masked audio codes in steps, and its codec."""

from voxkiln.runtime.engines.omnivoice.engine import OmniVoiceEngine

ENGINE = OmniVoiceEngine
