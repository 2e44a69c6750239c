"""Export Kokoro 82M."""

from pathlib import Path
from typing import TYPE_CHECKING, Self

from pydantic import model_validator

from voxkiln.export.kokoro.options import TRAITS, ExportOptions, FetchOptions, GgufOptions, StockOptions
from voxkiln.export.plan import Deferred, Plan, Stage
from voxkiln.pipeline.recipes._keys import BuildKeys
from voxkiln.pipeline.recipes._shared import finished, score_and_verify
from voxkiln.runtime.options import ExistingPath, Options, narrowed

if TYPE_CHECKING:
    from voxkiln.export.kokoro import export, fetch, finalising, source
else:
    _MODULES = ("export", "fetch", "finalising", "source")
    export, fetch, finalising, source = (Deferred(f"voxkiln.export.kokoro.{name}") for name in _MODULES)


class KokoroKeys(BuildKeys, StockOptions):
    family = TRAITS

    fast: bool
    model_spec: ExistingPath | None

    @model_validator(mode="after")
    def _model_spec_suits_the_format(self) -> Self:
        if self.model_spec and self.format != "audiocpp":
            raise ValueError(f"model_spec= is for format=audiocpp, not {self.format}")
        return self


class Keys(KokoroKeys, FetchOptions):
    pass


def stages(keys: Keys, plan: Plan) -> None:
    published = plan.add(Stage("fetch", cache="never")).runs(fetch.fetch, narrowed(FetchOptions, keys))
    score_and_verify(plan, keys, *exported(keys, plan, published))


def exported(keys: KokoroKeys, plan: Plan, published: Path) -> tuple[Path, Path | None]:
    """The bundle of a fetch stage's folder and, where it has less precision, the float model to score beside it."""
    weights = plan.add(Stage("read", "export")).runs(source.read, Options(), source=published)
    if keys.backend:
        options = narrowed(ExportOptions, keys, split=keys.graphs != "whole")
        graphs = plan.add(Stage("float", "export")).runs(export.export, options, source=weights, published=published)
    else:
        graphs = plan.add(Stage("gguf", "export")).runs(export.export_gguf, narrowed(GgufOptions, keys), source=weights)
    bundle, baseline = finished(plan, keys, graphs, finalising.KokoroFinaliser.run), None
    if keys.precision != "fp32":
        baseline = plan.add(Stage("baseline", "export")).runs(export.export, ExportOptions(fast=False), source=weights)
    return bundle, baseline
