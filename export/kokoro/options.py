"""The options of the Kokoro stages."""

from typing import Any, Literal, Self

from pydantic import field_validator, model_validator

from voxkiln.export.sources import SourceOptions
from voxkiln.runtime.options import ExistingPath, ListOf, Options

# The first of each is the default.
GGUF = ("q8_0", "bf16")
PRECISIONS = {"onnx": ("fp32", "fp16", "int8", "auto"), "webgpu": ("fp32", "fp16")}


class StockOptions(SourceOptions):
    voices: ExistingPath | None = None
    npm_voices: bool = False


class FetchOptions(StockOptions):
    # None is every language that has a voice.
    languages: ListOf[str] | None = None


class ExportOptions(Options):
    format: Literal["audiocpp", "crispasr", "onnx", "webgpu"] = "audiocpp"
    precision: Literal["q8_0", "bf16", "fp32", "fp16", "int8", "auto"] = "q8_0"
    model_spec: ExistingPath | None = None
    fast: bool = True

    @model_validator(mode="before")
    @classmethod
    def _default_precision(cls, values: dict[str, Any]) -> dict[str, Any]:
        default = PRECISIONS.get(str(values.get("format")), GGUF)[0]
        return values | {"precision": values.get("precision") or default}

    @field_validator("precision", mode="before")
    @classmethod
    def _as_commonly_written(cls, value: object) -> object:
        # The recipe picks the precision stage by the exact names fp16, int8 and auto, so those have no other spelling.
        known = {"q8": "q8_0", "q8_0": "q8_0", "bf16": "bf16", "f32": "fp32", "fp32": "fp32"}
        return known.get(str(value).lower(), value)

    @model_validator(mode="after")
    def _suit_the_format(self) -> Self:
        if self.precision not in (allowed := PRECISIONS.get(self.format, GGUF)):
            choices = f"{', '.join(allowed[:-1])} or {allowed[-1]}"
            raise ValueError(f"format={self.format} does not come in precision={self.precision}. Use {choices}")
        if self.model_spec and self.format != "audiocpp":
            raise ValueError(f"model_spec= is for format=audiocpp, not {self.format}")
        return self
