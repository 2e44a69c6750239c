"""A fourth back end, to show what one costs. It is a stand-in: its "chip" is the CPU, running compressed graphs.

A real back end has these three parts in three folders. None of them knows a family.
"""

import zlib

from pydantic import Field

from voxkiln.export.backends import Backend
from voxkiln.export.lowering import Lowering, lower
from voxkiln.export.plan import Stage
from voxkiln.runtime.backends import Descriptor
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.options import Options, narrowed
from voxkiln.runtime.targets.cpu import Cpu


# For export/backends: its keys, its precisions and its stages.
class ChipKeys(Options):
    chip_compression: int = Field(1, ge=0, le=9)


class Compressing(Lowering):
    format, precision = "toychip", "fp32"

    def __init__(self, level):
        self.level = level

    def lower(self, graph, out):
        if graph.spec.role == "device":
            file = out / graph.spec.file
            file.with_name(f"{file.name}.chip").write_bytes(zlib.compress(file.read_bytes(), self.level))
        return ()


def convert(options, out, bundle):
    lower(Compressing(options.chip_compression), Bundle.open(bundle), out)


class ChipBackend(Backend):
    def precisions(self, family):
        return ("fp32",)

    def keys(self, family):
        return [ChipKeys]

    def add_stages(self, plan, keys, family, floats):
        return plan.add(Stage("convert")).runs(convert, narrowed(ChipKeys, keys), bundle=floats)


# For runtime/backends: its targets and its files.
class ChipDescriptor(Descriptor):
    def required_files(self, bundle, device_files):
        return [f"{file}.chip" for file in device_files]


# For runtime/targets: how to open a graph.
class Chip(Cpu):
    def open_bundled(self, bundle, file):
        return self.open(zlib.decompress(bundle.file(f"{file}.chip").read_bytes()))


BACKEND, DESCRIPTOR, TARGET = ChipBackend(), ChipDescriptor(made_for=("toychip",)), Chip
