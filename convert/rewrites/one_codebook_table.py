"""A sum of codebook lookups as one lookup. onnxruntime-web's older WebGPU backend gets the branched form wrong."""

from dataclasses import dataclass, replace

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

from voxkiln.convert.graphs import attribute, constant, describe
from voxkiln.convert.rewrite import CannotRewrite, Matches, Rewrite
from voxkiln.convert.writers import Builder


@dataclass(frozen=True)
class _Lookups:
    """A value that equals the sum over rows r of `tables[r][codes[..., r, ...]]`."""

    codes: ir.Value
    axis: int
    tables: dict[int, NDArray[np.float64]]
    dtype: np.dtype[np.generic]


class OneCodebookTable(Rewrite):
    """Folds a residual quantiser's tables, and the linear layers that follow them, into one table.

    Codes must be in range: a bad one reads a neighbouring codebook where it used to be an error.
    """

    name = "one_codebook_table"

    def edit(self, model: ir.Model) -> Matches:
        found: dict[ir.Value, _Lookups] = {}
        for node in model.graph:
            if not node.domain and (lookups := _follow(node, found)):
                found[node.outputs[0]] = lookups
        matches = Matches()
        for value, lookups in found.items():
            folded_further = not value.is_graph_output() and all(user.outputs[0] in found for user in value.consumers())
            if len(lookups.tables) < 2 or folded_further or (producer := value.producer()) is None:
                continue
            try:
                _merge(value, lookups, Builder(producer, self.name))
                matches.count += 1
            except CannotRewrite as refusal:
                matches.refusals.append(f"{describe(producer)}: {refusal}")
        return matches


def _follow(node: ir.Node, found: dict[ir.Value, _Lookups]) -> _Lookups | None:
    if node.op_type == "Gather":
        return _lookup(node)
    if node.op_type not in ("Add", "MatMul"):
        return None
    left, right = (found.get(value) if value else None for value in node.inputs)
    if node.op_type == "MatMul":
        if left is None or (matrix := constant(node.inputs[1])) is None or matrix.ndim != 2:
            return None
        return replace(left, tables={row: table @ matrix for row, table in left.tables.items()})
    if left and right:
        alike = left.codes is right.codes and left.axis == right.axis and not left.tables.keys() & right.tables.keys()
        return replace(left, tables=left.tables | right.tables) if alike else None
    known = left or right
    if known is None or (bias := constant(node.inputs[1 if left else 0])) is None or bias.ndim > 1:
        return None
    # Exactly one entry of each table is read, so one table can carry the whole bias.
    first = min(known.tables)
    return replace(known, tables=known.tables | {first: known.tables[first] + bias})


def _lookup(node: ir.Node) -> _Lookups | None:
    """Gather(table, Gather(codes, row))."""
    selector = node.inputs[1].producer() if node.inputs[1] else None
    if selector is None or selector.op_type != "Gather" or attribute(node, "axis", 0) != 0:
        return None
    table, codes, row = constant(node.inputs[0]), selector.inputs[0], constant(selector.inputs[1])
    if table is None or table.ndim != 2 or table.dtype.kind != "f" or codes is None or row is None or row.ndim:
        return None
    return _Lookups(codes, attribute(selector, "axis", 0), {int(row): table.astype(np.float64)}, table.dtype)


def _merge(value: ir.Value, lookups: _Lookups, build: Builder) -> None:
    shape, rows = lookups.codes.shape, sorted(lookups.tables)
    if build.opset < 13:
        raise CannotRewrite(f"opset {build.opset} is older than 13")
    if shape is None or shape[lookups.axis] != len(rows) or rows != list(range(len(rows))):
        raise CannotRewrite("it is not known to read every row of the codes")
    tables = [lookups.tables[row] for row in rows]
    if len({table.shape[1] for table in tables}) > 1:
        raise CannotRewrite("its tables differ in width")
    axis = lookups.axis % len(shape)
    starts = np.cumsum([0, *map(len, tables[:-1])]).reshape(-1, *[1] * (len(shape) - axis - 1))
    # WebGPU has no 64-bit integers.
    indices = build.op("Add", build.op("Cast", lookups.codes, to=ir.DataType.INT32), build.constant(starts, np.int32))
    entries = build.op("Gather", build.constant(np.concatenate(tables), lookups.dtype), indices)
    build.replace(value, build.op("ReduceSum", entries, build.integers(axis), keepdims=0))
