"""Apply rewrites to a graph, and keep each only after checking its outputs on real inputs."""

from collections.abc import Sequence
from dataclasses import dataclass

import onnx_ir as ir

from voxkiln.convert.comparison import agreement_db, evaluate, first_divergence
from voxkiln.convert.graphs import names, prune
from voxkiln.convert.rewrite import Matches, Rewrite
from voxkiln.runtime.bundle.probes import Tensors
from voxkiln.runtime.console import note
from voxkiln.runtime.errors import CheckFailed, InputError
from voxkiln.runtime.verification.checks import Check


@dataclass(frozen=True)
class RewriteOutcome:
    graph: str
    rewrite: str
    matches: int
    refusals: tuple[str, ...]
    # The lowest SNR of any output on any sample. None when nothing matched.
    snr_db: float | None
    smallest_snr_db: float

    def check(self) -> Check:
        name = f"{self.rewrite} on {self.graph}"
        counts = f"{self.matches} matched, {len(self.refusals)} refused"
        if self.snr_db is None:
            return Check(name, None, "not_run", reason=counts)
        return Check.at_least(name, None, self.snr_db, self.smallest_snr_db, f"SNR across the rewrite, dB; {counts}")


class Rewriter:
    """Holds the current graph as `model`. A rewrite edits a copy, which replaces `model` only if it passes.

    The graph must be deterministic, and `samples` should be inputs from real use.
    """

    def __init__(self, label: str, model: ir.Model, samples: Sequence[Tensors]) -> None:
        if not samples:
            raise ValueError("a rewrite cannot be checked without samples")
        self.label = label
        self.model = model
        self.samples = samples
        self.outcomes: list[RewriteOutcome] = []
        # The graph that last passed, and its outputs for each sample. They are the next rewrite's references.
        self._proven: tuple[ir.Model, Sequence[Tensors], list[Tensors]] | None = None

    def apply(self, rewrite: Rewrite, *, expected: bool = True, smallest_snr_db: float | None = None) -> RewriteOutcome:
        """Raises InputError if an `expected` rewrite matches nothing, and CheckFailed if the outputs change.

        `smallest_snr_db` replaces the rewrite's own tolerance, for a graph that magnifies rounding.
        """
        tolerance = rewrite.smallest_snr_db if smallest_snr_db is None else smallest_snr_db
        edited = self.model.clone()
        matches = rewrite.edit(edited)
        score = None
        if matches.count:
            prune(edited)
            adapted = [rewrite.adapt(sample) for sample in self.samples]
            score = self._prove(rewrite, edited, adapted, tolerance)
            self.model, self.samples = edited, adapted
        elif expected:
            raise InputError(self._no_match(rewrite, matches))
        outcome = RewriteOutcome(self.label, rewrite.name, matches.count, tuple(matches.refusals), score, tolerance)
        self.outcomes.append(outcome)
        if matches.count or matches.refusals:
            note(f"  {self.label}: {rewrite.name}, {matches.count} matched" + (f", {score:.0f} dB" if score else ""))
        for refusal in matches.refusals:
            note(f"    refused {refusal}")
        return outcome

    def _prove(self, rewrite: Rewrite, edited: ir.Model, adapted: Sequence[Tensors], tolerance: float) -> float:
        pairs = {name: rewrite.original_name(name) for name in names(edited.graph.outputs)}
        references = self._references(list(pairs.values()))
        try:
            results = list(evaluate(edited, list(pairs), adapted))
        except InputError as error:
            raise CheckFailed(f"Rewrite {rewrite.name} broke {self.label}: {error.__cause__ or error}") from None
        scores = [
            min(agreement_db(before[old], rewrite.align(before[old], after[new])) for new, old in pairs.items())
            for before, after in zip(references, results, strict=True)
        ]
        worst = scores.index(min(scores))
        if scores[worst] < tolerance:
            where = first_divergence(rewrite, self.model, edited, self.samples[worst], adapted[worst], tolerance)
            raise CheckFailed(
                f"Rewrite {rewrite.name} changed the output of {self.label}: {scores[worst]:.1f} dB, "
                f"where {tolerance:g} is the least allowed.\nThe first node that diverges is {where}."
            )
        self._proven = edited, adapted, results
        return scores[worst]

    def _references(self, wanted: list[str]) -> list[Tensors]:
        if self._proven:
            model, samples, results = self._proven
            if model is self.model and samples is self.samples and results[0].keys() >= set(wanted):
                return results
        return list(evaluate(self.model, wanted, self.samples))

    def _no_match(self, rewrite: Rewrite, matches: Matches) -> str:
        problem = f"Rewrite {rewrite.name} matched nothing in {self.label}, so the graph has an unknown structure."
        if not matches.refusals:
            return problem
        return f"{problem}\nIt refused {len(matches.refusals)}, first {matches.refusals[0]}."
