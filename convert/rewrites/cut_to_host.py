"""Move part of a graph out, for the host to compute."""

from collections.abc import Mapping, Sequence

import onnx_ir as ir

from voxkiln.convert.comparison import evaluate
from voxkiln.convert.graphs import keep_outputs, names, values_by_name
from voxkiln.convert.rewrite import Matches, Rewrite
from voxkiln.runtime.bundle.probes import Tensors


def extract(model: ir.Model, outputs: Mapping[str, str]) -> ir.Model:
    """The part of `model` that computes some of its values. `outputs` maps each new name to the present one."""
    part = model.clone()
    _end_at(part, outputs)
    return part


class CutToHost(Rewrite):
    """Turn inner values into inputs and, optionally, end the graph early.

    `inputs` maps each new input to the values that it replaces: several, where the graph computes one thing many
    times. `outputs` maps each new output to an inner value. The part that was cut off the front is left in `host`.
    """

    name = "cut_to_host"
    host: ir.Model

    def __init__(self, inputs: Mapping[str, Sequence[str]], outputs: Mapping[str, str] | None = None) -> None:
        self._inputs = inputs
        self._outputs = outputs or {}

    def edit(self, model: ir.Model) -> Matches:
        values = values_by_name(model)
        wanted = [*(name for group in self._inputs.values() for name in group), *self._outputs.values()]
        refusals = [f"{name}: the graph has no such value" for name in wanted if name not in values]
        taken = [name for name in (*self._inputs, *self._outputs) if name in values and name not in wanted]
        refusals += [f"{name}: the graph already has a value of that name" for name in taken]
        if refusals:
            return Matches(0, refusals)
        self.host = extract(model, {new: group[0] for new, group in self._inputs.items()})
        for new, group in self._inputs.items():
            given = ir.Value(name=new, type=_type_of(values[group[0]]))
            model.graph.inputs.append(given)
            for name in group:
                values[name].replace_all_uses_with(given)
        _end_at(model, self._outputs or {name: name for name in names(model.graph.outputs)})
        return Matches(len(wanted))

    def adapt(self, inputs: Tensors) -> Tensors:
        return {**inputs, **next(evaluate(self.host, list(self._inputs), [inputs]))}

    def original_name(self, name: str) -> str:
        return self._outputs.get(name, name)


def _end_at(model: ir.Model, outputs: Mapping[str, str]) -> None:
    values = values_by_name(model)
    keep_outputs(model, [values[old] for old in outputs.values()])
    for new, old in outputs.items():
        values[old].name, values[old].type = new, _type_of(values[old])


def _type_of(value: ir.Value) -> ir.TypeProtocol:
    # Exporters leave inner values untyped. If float is the wrong guess, the graph fails its check.
    return value.type or ir.TensorType(ir.DataType.FLOAT)
