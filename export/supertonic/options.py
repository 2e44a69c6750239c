"""The options of the Supertonic stages."""

import re
from typing import Annotated

from pydantic import Field, PlainValidator

from voxkiln.export.backends import FamilyTraits
from voxkiln.export.backends.pulsar2.options import StaticOptions
from voxkiln.export.sources import SourceOptions
from voxkiln.runtime.engines.supertonic.layout import LONGEST, Bucket
from voxkiln.runtime.options import ExistingPath, ListOf, Options
from voxkiln.runtime.verification.tolerances import SMALLEST_APPROXIMATE_SNR_DB, SMALLEST_EXACT_SNR_DB

# The language tags take 9 tokens, and the quiet around a piece about 16 frames.
SMALLEST_BUCKET = 32
TRAITS = FamilyTraits(
    "supertonic",
    takes_reduced_precision=False,
    own_static_format="pulsar2",
    why_not_static="Supertonic's graphs of fixed length are made only for format=pulsar2",
    # These are the published conversion's names for the graphs of its first bucket.
    compiled_names={"st_est_T96_L96": "st_est", "st_voc_L96": "st_voc"},
)


def _bucket(value: object) -> tuple[int, int]:
    # A manifest holds each as a pair.
    text = "x".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    sizes = re.fullmatch(r"T?(\d{1,9})(?:(?:x|_?L)(\d{1,9}))?", text, re.IGNORECASE)
    if sizes is None:
        raise ValueError("write a bucket as 96, or as TOKENSxFRAMES like 128x96")
    bucket = Bucket(int(sizes[1]), int(sizes[2] or sizes[1]))
    if min(bucket) < SMALLEST_BUCKET or max(bucket) > LONGEST:
        raise ValueError(f"a bucket holds {SMALLEST_BUCKET} to {LONGEST} tokens and frames")
    return bucket


class StandInOptions(Options):
    width: int = Field(32, ge=16, le=512, multiple_of=16)
    simplify: bool = True


class FetchOptions(SourceOptions):
    styles: ExistingPath | None = None


class BucketKeys(Options):
    buckets: ListOf[Annotated[tuple[int, int], PlainValidator(_bucket)]] = Field(min_length=1)
    # With None, a tolerance is derived from the source's own rounding.
    exact_snr_db: float | None = Field(None, ge=SMALLEST_EXACT_SNR_DB, le=140)
    erf_snr_db: float | None = Field(None, ge=SMALLEST_APPROXIMATE_SNR_DB, le=100)

    @property
    def sorted_buckets(self) -> list[Bucket]:
        return sorted({Bucket(*sizes) for sizes in self.buckets}, key=lambda bucket: (bucket.frames, bucket.tokens))


class ConvertOptions(BucketKeys, StaticOptions):
    pass
