"""The keys and stages that take a family's float bundle to WebGPU or to the AX650."""

from pathlib import Path
from typing import TYPE_CHECKING, Self

from pydantic import model_validator

from voxkiln.export.backends.options import CompileOptions, Pulsar2Options, WebGpuOptions
from voxkiln.export.plan import EXPORT, Deferred, Plan, Stage
from voxkiln.export.speaking import SpeakingKeys
from voxkiln.pipeline.recipes._shared import BuildKeys
from voxkiln.runtime.options import ExistingPath, Options, narrowed

if TYPE_CHECKING:
    from voxkiln.export import lowering
    from voxkiln.export.backends import webgpu
    from voxkiln.export.backends.pulsar2 import compilation, static
    from voxkiln.export.page import page, vendor
else:
    _MODULES = ("webgpu", "pulsar2.compilation", "pulsar2.static")
    lowering = Deferred("voxkiln.export.lowering")
    webgpu, compilation, static = (Deferred(f"voxkiln.export.backends.{name}") for name in _MODULES)
    page, vendor = Deferred("voxkiln.export.page.page"), Deferred("voxkiln.export.page.vendor")


class PageKeys(Options):
    # Whether a bundle for WebGPU gets a web page that speaks it.
    page: bool


class CompilerKeys(BuildKeys):
    unrecorded = BuildKeys.unrecorded | {"pulsar2", "compiled"}

    pulsar2: str | None
    compiled: ExistingPath | None

    @model_validator(mode="after")
    def _something_is_compiled(self) -> Self:
        if self.compiled and dict(self)["format"] != "pulsar2":
            raise ValueError("compiled= needs format=pulsar2")
        return self

    @property
    def commands(self) -> dict[str, str]:
        return {"pulsar2": self.pulsar2} if self.pulsar2 else {}


def compiled(plan: Plan, keys: CompilerKeys, graphs: Path, other_names: dict[str, str] | None = None) -> Path:
    options = narrowed(CompileOptions, keys, work=f"{keys.out}/pulsar2", other_names=other_names or {})
    return plan.add(Stage("compile")).runs(compilation.compile_graphs, options, static=graphs)


def for_webgpu(plan: Plan, keys: BuildKeys, bundle: Path) -> Path:
    given = dict(keys)
    options = WebGpuOptions(precision=given["precision"] or "fp32", budget=given.get("budget", 0))
    libraries = plan.add(Stage("fetch_page")).runs(vendor.fetch, Options()) if given.get("page") else None
    graphs = plan.add(Stage("convert", "export")).runs(webgpu.convert, options, bundle=bundle)
    exporting = plan.add(Stage(EXPORT, "export"))
    if libraries is None:
        return exporting.runs(lowering.gather, Options(), lowered=graphs)
    return exporting.runs(page.gather, narrowed(SpeakingKeys, keys), lowered=graphs, libraries=libraries)


def for_pulsar2(plan: Plan, keys: CompilerKeys, bundle: Path) -> Path:
    graphs = plan.add(Stage("convert", "export")).runs(static.convert, narrowed(Pulsar2Options, keys), bundle=bundle)
    models = compiled(plan, keys, graphs)
    return plan.add(Stage(EXPORT, "export")).runs(lowering.gather, Options(), lowered=graphs, compiled=models)
