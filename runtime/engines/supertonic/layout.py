"""The files of a bundle. The makers' files keep their paths, and the static graphs have the names that TTSBot loads."""

from collections.abc import Iterable
from typing import NamedTuple

from pydantic import Field

from voxkiln.runtime.bundle.graph_spec import GraphSpec
from voxkiln.runtime.bundle.manifest import Bundle, Details
from voxkiln.runtime.engines import descriptor_of

CONFIG = "onnx/tts.json"
INDEXER = "onnx/unicode_indexer.json"
DURATION_PREDICTOR = "onnx/duration_predictor.onnx"
TEXT_ENCODER = "onnx/text_encoder.onnx"
ESTIMATOR = "onnx/vector_estimator.onnx"
VOCODER = "onnx/vocoder.onnx"
VOICES = "voice_styles"
TIME_TABLE = "time_table.npy"

# The makers' default, and the only count that the time table and the calibration cover.
STEPS = 8
# The estimator's table of positions ends here.
LONGEST = 1000


class Bucket(NamedTuple):
    """The most text tokens and latent frames that one pair of graphs takes."""

    tokens: int
    frames: int

    def __str__(self) -> str:
        return f"T{self.tokens}_L{self.frames}"

    @property
    def estimator(self) -> str:
        return f"st_est_{self}"

    @property
    def vocoder(self) -> str:
        return f"st_voc_L{self.frames}"

    @property
    def rotary(self) -> str:
        return f"st_rope_{self}"

    def load(self, tokens: int, frames: int) -> float:
        """How full the bucket would be with this input. More than 1 does not fit."""
        return max(tokens / self.tokens, frames / self.frames)


# Dynamic graphs drop words from long text. This is the makers' 300 characters with the language tags, and 30 s.
DYNAMIC_LIMIT = Bucket(309, 430)
# The probes of dynamic graphs are about this long.
DYNAMIC_PROBES = Bucket(96, 96)


class SupertonicDetails(Details):
    voices: list[str] = Field(min_length=1)
    # Only a static bundle lists its buckets.
    buckets: list[Bucket] = Field([DYNAMIC_LIMIT], min_length=1)
    # The tolerances, as SNRs of one step's change and of the waveform: for graphs that only round differently, and
    # for graphs that approximate Erf. The first release recorded only `erf_snr_db`, measured on a whole latent.
    exact_snr_db: float | None = None
    erf_snr_db: float | None = None


def is_static(bundle: Bundle) -> bool:
    return descriptor_of(bundle).graphs == "static"


def graph_specs(bundle: Bundle) -> list[GraphSpec]:
    if not is_static(bundle):
        return [GraphSpec("estimator", ESTIMATOR), GraphSpec("vocoder", VOCODER, gives="waveform")]
    buckets = SupertonicDetails.of(bundle).buckets
    specs = [GraphSpec("estimator", f"{bucket.estimator}.onnx") for bucket in buckets]
    # Buckets with equal frames share a vocoder.
    return specs + list(dict.fromkeys(GraphSpec("vocoder", f"{bucket.vocoder}.onnx") for bucket in buckets))


def voice_file(voice: str) -> str:
    return f"{VOICES}/{voice}.json"


def probe_group(bundle: Bundle, bucket: Bucket) -> str:
    return str(bucket) if is_static(bundle) else "dynamic"


def smallest_bucket(buckets: Iterable[Bucket], tokens: int, frames: int) -> Bucket | None:
    fitting = (bucket for bucket in buckets if bucket.load(tokens, frames) <= 1)
    # Nearly all the work grows with the frames.
    return min(fitting, key=lambda bucket: (bucket.frames, bucket.tokens), default=None)
