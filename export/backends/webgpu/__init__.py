"""The back end for ONNX Runtime on WebGPU, natively or in a browser."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal

from voxkiln.export.backends import Backend, FamilyTraits
from voxkiln.export.backends._budget import Budget
from voxkiln.export.plan import Deferred, Plan, Stage
from voxkiln.runtime.options import Options, narrowed

if TYPE_CHECKING:
    from voxkiln.export.backends.webgpu.graphs import convert
    from voxkiln.export.page import page, vendor
else:
    convert = Deferred(f"{__name__}.graphs.convert")
    page, vendor = Deferred("voxkiln.export.page.page"), Deferred("voxkiln.export.page.vendor")

DEFAULT_BUDGET_DB = 0.5


class PageKeys(Options):
    # Whether the bundle gets a web page that speaks it.
    page: bool = True


class WebGpuOptions(Options):
    precision: Literal["fp32", "fp16"]
    budget: float


class WebGpu(Backend):
    def precisions(self, family: FamilyTraits) -> tuple[str, ...]:
        return ("fp32", "fp16") if family.takes_reduced_precision else ("fp32",)

    def keys(self, family: FamilyTraits) -> list[type[Options]]:
        return [*[Budget] * family.takes_reduced_precision, *[PageKeys] * family.has_page]

    def add_stages(self, plan: Plan, keys: Options, family: FamilyTraits, floats: Path) -> Path:
        options = narrowed(WebGpuOptions, keys, budget=dict(keys).get("budget") or DEFAULT_BUDGET_DB)
        libraries = plan.add(Stage("fetch_page")).runs(vendor.fetch, Options()) if dict(keys).get("page") else None
        graphs = plan.add(Stage("convert", "export")).runs(convert, options, bundle=floats)
        if libraries is None:
            return graphs
        return plan.add(Stage("page", "export")).runs(page.add_page, Options(), bundle=graphs, libraries=libraries)


BACKEND = WebGpu()
