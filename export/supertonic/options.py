"""The options of the Supertonic stages."""

import re
from typing import Annotated, Literal, Self

from pydantic import Field, PlainValidator, model_validator

from voxkiln.export.backends.options import StaticOptions
from voxkiln.export.sources import SourceOptions
from voxkiln.runtime.engines.supertonic.layout import LONGEST, Bucket
from voxkiln.runtime.options import ExistingPath, ListOf, Options
from voxkiln.runtime.verification.limits import SMALLEST_APPROXIMATE_SNR_DB, SMALLEST_EXACT_SNR_DB

# The language tags take 9 tokens, and the quiet around a piece about 16 frames.
SMALLEST_BUCKET = 32
# What the published conversion calls its first bucket.
PUBLISHED_NAMES = {"st_est_T96_L96": "st_est", "st_voc_L96": "st_voc"}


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


class ConvertOptions(StaticOptions):
    buckets: ListOf[Annotated[tuple[int, int], PlainValidator(_bucket)]] = Field(min_length=1)
    # None is derived from the source's own rounding.
    exact_snr_db: float | None = Field(None, ge=SMALLEST_EXACT_SNR_DB, le=140)
    erf_snr_db: float | None = Field(None, ge=SMALLEST_APPROXIMATE_SNR_DB, le=100)

    @property
    def sorted_buckets(self) -> list[Bucket]:
        return sorted({Bucket(*sizes) for sizes in self.buckets}, key=lambda bucket: (bucket.frames, bucket.tokens))


class ExportOptions(Options):
    format: Literal["pulsar2", "onnx", "webgpu"] = "pulsar2"
    # Of the activations. None takes the format's own.
    precision: Literal["u16", "fp32"] | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.precision not in (None, own := "u16" if self.format == "pulsar2" else "fp32"):
            raise ValueError(f"format={self.format} comes in precision={own} only")
        return self
