"""Find where to cut the estimator: by the release's value names or, failing that, by each value's dependencies."""

from collections import defaultdict
from collections.abc import Sequence

import onnx_ir as ir

from voxkiln.convert.graphs import ancestors, names, values_by_name
from voxkiln.convert.rewrites.cut_to_host import CutToHost
from voxkiln.runtime.errors import InputError

_FIELD = "/vector_estimator/vector_field/"
TIME = "time_emb"
_KNOWN_TIME = f"{_FIELD}time_encoder/mlp/mlp.2/linear/Gemm_output_0"
_KNOWN_VELOCITY = "/Sub_output_0"
# For each new input: the operator that computes it, the only mask that it depends on, and its name in the release.
ROTARY = {
    "rope_lat_sin": ("Sin", "latent_mask", f"{_FIELD}main_blocks.3/attn/Sin_output_0"),
    "rope_lat_cos": ("Cos", "latent_mask", f"{_FIELD}main_blocks.3/attn/Cos_output_0"),
    "rope_txt_sin": ("Sin", "text_mask", f"{_FIELD}main_blocks.3/attn/Sin_1_output_0"),
    "rope_txt_cos": ("Cos", "text_mask", f"{_FIELD}main_blocks.3/attn/Cos_1_output_0"),
}
_STEPS = frozenset({"current_step", "total_step"})


def estimator_cut(model: ir.Model) -> CutToHost:
    """The time embedding and rotary tables become inputs, and the velocity before the Euler step is the output."""
    finder = _Finder(model)
    inputs = {TIME: [finder.time()]} | {name: finder.rotary(*clues) for name, clues in ROTARY.items()}
    return CutToHost(inputs, {"velocity": finder.velocity()})


class _Finder:
    def __init__(self, model: ir.Model) -> None:
        self._graph = model.graph
        self._values = values_by_name(model)
        # The graph inputs whose content, not just whose shape, affects each value.
        self._needs: dict[ir.Value | None, frozenset[str]] = defaultdict(frozenset)
        for value in model.graph.inputs:
            self._needs[value] = frozenset([] if value.is_initializer() else names([value]))
        for node in model.graph:
            if node.op_type not in ("Shape", "Size"):
                needs = frozenset[str]().union(*(self._needs[value] for value in node.inputs))
                self._needs.update(dict.fromkeys(node.outputs, needs))

    def rotary(self, op_type: str, mask: str, known: str) -> list[str]:
        """A graph that was never simplified computes the same table in every block."""
        outputs = (node.outputs[0] for node in self._graph if node.op_type == op_type)
        found = names(value for value in outputs if self._needs[value] == {mask})
        if not found:
            raise _not_found(f"rotary {op_type} table", known, f"a {op_type} that depends on {mask} alone")
        return sorted(found, key=lambda name: name != known)

    def time(self) -> str:
        if self._needs[self._values.get(_KNOWN_TIME)] == _STEPS:
            return _KNOWN_TIME
        timed = [node for node in self._graph if self._needs[node.outputs[0]] == _STEPS]
        handed_on = [
            value
            for node in timed
            for value in node.outputs
            if any(self._needs[user.outputs[0]] > _STEPS for user in value.consumers())
        ]
        upstream = [ancestors([value]) for value in handed_on]
        shared = [node for node in timed if node.op_type == "Gemm" and all(node in nodes for nodes in upstream)]
        clue = "a Gemm on the step alone that every block shares"
        return _one(names(node.outputs[0] for node in shared[-1:]), "time embedding", _KNOWN_TIME, clue)

    def velocity(self) -> str:
        # Many torch exports have a value of this name, so check that it has a velocity's dependencies too.
        if self._needs[self._values.get(_KNOWN_VELOCITY)] >= {"noisy_latent", "text_emb", *_STEPS}:
            return _KNOWN_VELOCITY
        found = [
            node.inputs[side]
            for node in self._graph
            for side in (0, 1)
            if node.op_type in ("Mul", "Div")
            and self._needs[node.inputs[1 - side]] == {"total_step"}
            and "noisy_latent" in self._needs[node.inputs[side]]
        ]
        candidates = names(value for value in found if value is not None)
        return _one(candidates, "velocity", _KNOWN_VELOCITY, "one value that is divided by total_step")


def _one(found: Sequence[str], role: str, known: str, clue: str) -> str:
    if len(found) != 1:
        raise _not_found(role, known, clue)
    return found[0]


def _not_found(role: str, known: str, clue: str) -> InputError:
    return InputError(
        f"vector_estimator.onnx has an unknown structure: its {role} was not found.\n"
        f"Looked for {known}, then for {clue}. format=onnx needs no cut."
    )
