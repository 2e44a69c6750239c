"""Give each layer of a graph a precision: one for all, or the cheapest mix that stays within a budget."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import onnx_ir as ir

from voxkiln.convert.graphs import prune
from voxkiln.convert.writers import Builder
from voxkiln.quantize.forms import Balance, Storage, fits_fp16, multiply_in_int8, store
from voxkiln.quantize.layers import Layer, downstream, find_layers
from voxkiln.quantize.sensitivity import TrialLoader, arithmetic_damage, calibrate, storage_damage
from voxkiln.runtime.console import note

# A trial costs the same for any layer, so layers with less than this share of all weights are not tried.
SMALLEST_SHARE = 1 / 2000
# With a shorter side or fewer rows than these, rounding the operands takes as long as the product saves.
SHORTEST_SIDE, FEWEST_ROWS = 128, 8
WHY_EXACT = "it feeds the pitch, whose rounding would add up and move every later pulse"


@dataclass(frozen=True)
class Mix:
    storage: Mapping[str, Storage]
    # The layers that multiply in int8.
    arithmetic: Mapping[str, Balance] = field(default_factory=dict)
    # For each layer that is not wholly in int8, the reasons.
    reasons: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def applied(self, model: ir.Model) -> ir.Model:
        edited = model.clone()
        layers = find_layers(edited)
        for name, balance in self.arithmetic.items():
            made: dict[ir.Value | None, Any] = {}
            for node in layers[name].products:
                multiply_in_int8(node, balance, Builder(node, "int8"), made)
        for name, storage in self.storage.items():
            store(layers[name], storage)
        prune(edited)
        return edited


def layer_record(name: str, values: int, stored: Storage, computed: str, reasons: Sequence[str]) -> dict[str, Any]:
    """One layer's entry in the manifest and the report."""
    return {"name": name, "values": values, "stored": stored, "computed": computed, "why": "; ".join(reasons)}


def uniform(model: ir.Model, storage: Storage, exact: Collection[str] = ()) -> Mix:
    """Store every weight as `storage`, but for the `exact` layers. All arithmetic stays in float32."""
    layers = find_layers(model)
    too_large = [name for name, layer in layers.items() if storage == "fp16" and not fits_fp16(layer)]
    reasons = {name: ["it has a value that fp16 cannot hold"] for name in too_large}
    reasons |= {name: [WHY_EXACT] for name in layers if name in exact}
    return Mix({name: "fp32" if name in reasons else storage for name in layers}, reasons=reasons)


@dataclass
class Search:
    model: ir.Model
    load_trial: TrialLoader
    budget: float
    # The values after which the graph runs in tiles. In int8 each tile would get its own scale, and a different result.
    tiled_from: Collection[str] = ()
    # The unit of the damage and of the budget.
    unit: str = "dB"
    # The layers that stay in float32, and are not tried.
    exact: Collection[str] = ()

    def __post_init__(self) -> None:
        self._layers = {name: layer for name, layer in find_layers(self.model).items() if name not in self.exact}
        self._reasons = {name: [WHY_EXACT] for name in sorted(self.exact)}

    def best(self, prefer: Literal["size", "speed"]) -> Mix:
        """Start from fp16 weights. Spend the budget on size or speed, as preferred, and any rest on the other goal."""
        mix = uniform(self.model, "fp16", self.exact)
        if not self._fits(mix):
            mix = uniform(self.model, "fp32")
        for step in (
            (self._quantise_weights, self._quantise_products)
            if prefer == "size"
            else (self._quantise_products, self._quantise_weights)
        ):
            mix = step(mix)
        return replace(mix, reasons=self._reasons)

    def _quantise_weights(self, mix: Mix) -> Mix:
        sizes = {name: float(layer.values.size) for name, layer in self._layers.items()}
        tried = [name for name, size in sizes.items() if size >= SMALLEST_SHARE * sum(sizes.values())]
        self._explain([name for name in sizes if name not in tried], "its weights are too few to be worth a trial")

        def with_int8(names: Sequence[str]) -> Mix:
            return replace(mix, storage={**mix.storage, **dict.fromkeys(names, "int8")})

        return self._spend(storage_damage(self.model, tried, self.load_trial), sizes, with_int8, "weights")

    def _quantise_products(self, mix: Mix) -> Mix:
        tiled, wide = downstream(self.model, self.tiled_from), []
        for name, layer in self._layers.items():
            if tiled.intersection(layer.products):
                self._explain([name], "streamed in tiles, which int8 products would set apart from the whole")
            elif not layer.products:
                self._explain([name], "not a matrix product, the only kind that is faster in int8")
            elif _is_wide(layer):
                wide.append(name)
            else:
                self._explain([name], "too narrow for int8 products to be faster")
        balances, rows = calibrate(self.model, wide, self.load_trial)
        self._explain([name for name in wide if rows[name] < FEWEST_ROWS], "too few rows for int8 to be faster")
        balances = {name: balances[name] for name in wide if rows[name] >= FEWEST_ROWS}
        work = {name: rows[name] * each.columns.size * each.inner.shape[-2] for name, each in balances.items()}

        def with_int8(names: Sequence[str]) -> Mix:
            return replace(mix, arithmetic={name: balances[name] for name in balances if name in names})

        damage = arithmetic_damage(self.model, balances, self.load_trial)
        return self._spend(damage, work, with_int8, "products")

    def _spend(
        self, damage: Mapping[str, float], gain: Mapping[str, float], mixed: Callable[[Sequence[str]], Mix], what: str
    ) -> Mix:
        """Add layers in order of gain per error, for as long as the measured damage of the mix fits the budget."""
        # Independent errors add as squares.
        order = sorted(
            (n for n in damage if damage[n] <= self.budget), key=lambda n: round(damage[n], 3) ** 2 / gain[n]
        )
        fitting, failing = (len(order), 0) if not order or self._fits(mixed(order)) else (0, len(order))
        while failing - fitting > 1:
            middle = (fitting + failing) // 2
            fitting, failing = (middle, failing) if self._fits(mixed(order[:middle])) else (fitting, middle)
        for name in damage.keys() - set(order[:fitting]):
            verdict = "over the budget" if name not in order else "more than the budget has left"
            self._explain([name], f"int8 {what} cost {damage[name]:.2f} {self.unit} by themselves, {verdict}")
        return mixed(order[:fitting])

    def _fits(self, mix: Mix) -> bool:
        damage = self.load_trial(mix.applied(self.model)).damage()
        stored = sum(storage == "int8" for storage in mix.storage.values())
        note(f"  int8 in {stored} weights and {len(mix.arithmetic)} products: {damage:.2f} {self.unit}")
        return damage <= self.budget

    def _explain(self, names: Sequence[str], reason: str) -> None:
        for name in names:
            self._reasons.setdefault(name, []).append(reason)


def _is_wide(layer: Layer) -> bool:
    """Whether the layer is wide enough for int8, and has one right operand so that one balance serves all products."""
    operands = {(node.inputs[1], node.attributes.get_int("transB", 0)) for node in layer.products}
    return len(operands) == 1 and min(layer.values.shape[:2]) >= SHORTEST_SIDE
