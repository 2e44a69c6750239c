"""The back end for ONNX Runtime on a CPU or on CUDA. In fp32, a family's whole float graphs are the result."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal

from voxkiln.export.backends import Backend, FamilyTraits
from voxkiln.export.backends._budget import Budget
from voxkiln.export.plan import Deferred, Plan, Stage
from voxkiln.runtime.options import Options, narrowed

if TYPE_CHECKING:
    from voxkiln.export.backends.onnx.precision import reduce
else:
    reduce = Deferred(f"{__name__}.precision.reduce")

DEFAULT_BUDGET_DB = 1.0


class Preference(Options):
    prefer: Literal["size", "speed"] = "size"


class PrecisionOptions(Preference):
    precision: Literal["fp16", "int8", "auto"]
    budget: float


class Onnx(Backend):
    def precisions(self, family: FamilyTraits) -> tuple[str, ...]:
        return ("fp32", "fp16", "int8", "auto") if family.takes_reduced_precision else ("fp32",)

    def keys(self, family: FamilyTraits) -> list[type[Options]]:
        return [Budget, Preference] if family.takes_reduced_precision else []

    def add_stages(self, plan: Plan, keys: Options, family: FamilyTraits, floats: Path) -> Path:
        if dict(keys)["precision"] == "fp32":
            return floats
        options = narrowed(PrecisionOptions, keys, budget=dict(keys)["budget"] or DEFAULT_BUDGET_DB)
        return plan.add(Stage("convert", "export")).runs(reduce, options, bundle=floats)


BACKEND = Onnx()
