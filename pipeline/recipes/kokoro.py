"""Export Kokoro 82M."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import model_validator

from voxkiln.export.kokoro.options import ExportOptions, FetchOptions, StockOptions
from voxkiln.export.plan import Deferred, Plan, Stage
from voxkiln.pipeline.recipes._backends import PageKeys, for_webgpu
from voxkiln.pipeline.recipes._shared import BuildKeys, export_stage, reduced, score_and_verify
from voxkiln.pipeline.stages.precision_options import Budget
from voxkiln.runtime.options import Options, narrowed

if TYPE_CHECKING:
    from voxkiln.export.kokoro import export, fetch, source
else:
    export, fetch, source = (Deferred(f"voxkiln.export.kokoro.{name}") for name in ("export", "fetch", "source"))


class KokoroKeys(BuildKeys, StockOptions, ExportOptions, Budget, PageKeys):
    family = "kokoro"
    impossible_formats: ClassVar[dict[str, str]] = {
        "pulsar2": "Kokoro's norms span the whole utterance, so it cannot be cut into the fixed tiles that the NPU "
        "needs. For that target, use a VITS voice or Supertonic"
    }

    @model_validator(mode="before")
    @classmethod
    def _default_budget(cls, keys: dict[str, Any]) -> dict[str, Any]:
        usual = 0.5 if keys.get("format") == "webgpu" else 1.0
        return keys | {"budget": usual} if keys.get("budget") is None else keys


class Keys(KokoroKeys, FetchOptions):
    pass


def stages(keys: Keys, plan: Plan) -> None:
    published = plan.add(Stage("fetch", cache="never")).runs(fetch.fetch, narrowed(FetchOptions, keys))
    score_and_verify(plan, keys, keys.format, *exported(keys, plan, published))


def exported(keys: KokoroKeys, plan: Plan, published: Path) -> tuple[Path, Path | None]:
    """The bundle of a fetch stage's folder and, where it has less precision, the float model to score beside it."""
    weights = plan.add(Stage("read", "export")).runs(source.read, Options(), source=published)
    options = narrowed(ExportOptions, keys)
    first = Stage("float", "export") if keys.format == "webgpu" else export_stage(keys.precision)
    bundle, baseline = plan.add(first).runs(export.export, options, source=weights, published=published), None
    bundle = for_webgpu(plan, keys, bundle) if keys.format == "webgpu" else reduced(plan, bundle, keys.precision, keys)
    if keys.precision != "fp32":
        plain = ExportOptions(format="onnx", fast=False)
        baseline = plan.add(Stage("baseline", "export")).runs(export.export, plain, source=weights)
    return bundle, baseline
