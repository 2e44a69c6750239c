"""The back end for Axera's AX650: graphs of fixed length, and their compilation by Pulsar2."""

from pathlib import Path
from typing import TYPE_CHECKING

from voxkiln.export.backends import Backend, FamilyTraits
from voxkiln.export.backends.pulsar2.options import CompileOptions, CompilerKeys, Pulsar2Options, StaticOptions
from voxkiln.export.plan import Deferred, Plan, Stage
from voxkiln.runtime.options import Options, narrowed

if TYPE_CHECKING:
    from voxkiln.export.backends.pulsar2.compilation import compile_graphs
    from voxkiln.export.backends.pulsar2.static import convert
else:
    compile_graphs, convert = Deferred(f"{__name__}.compilation.compile_graphs"), Deferred(f"{__name__}.static.convert")


class Pulsar2(Backend):
    unrecorded = frozenset(CompilerKeys.model_fields)

    def precisions(self, family: FamilyTraits) -> tuple[str, ...]:
        return ("u16",)

    def keys(self, family: FamilyTraits) -> list[type[Options]]:
        return [CompilerKeys, StaticOptions if family.own_static_format else Pulsar2Options]

    def add_stages(self, plan: Plan, keys: Options, family: FamilyTraits, floats: Path) -> Path:
        static = floats
        if not family.own_static_format:
            static = plan.add(Stage("convert", "export")).runs(convert, narrowed(Pulsar2Options, keys), bundle=floats)
        options = narrowed(CompileOptions, keys, work=str(plan.out / "pulsar2"), other_names=family.compiled_names)
        return plan.add(Stage("compile")).runs(compile_graphs, options, static=static)

    def commands(self, keys: Options) -> dict[str, str]:
        return {"pulsar2": command} if (command := dict(keys)["pulsar2"]) else {}


BACKEND = Pulsar2()
