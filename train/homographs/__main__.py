"""Fit the homographs' weights to the `train` folder of a checkout of WikipediaHomographData, and write them."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, sparse

from voxkiln.runtime.text.homographs import WEIGHTS, Weights, best_reading, readings
from voxkiln.runtime.text.homographs.context import TOKEN, features
from voxkiln.runtime.text.normaliser import Normaliser
from voxkiln.runtime.text.traced import Traced
from voxkiln.train.homographs.examples import Example, everyday, wikipedia

# The weight of the squared norm in the loss.
PENALTY = 0.15
# A weight is stored in tenths, and left out if it is under this many. That keeps the table under 500 kB.
SMALLEST_WEIGHT = 2
FOLDS = 5
# A sentence's tokens, the index of its homograph, and the name of the right reading.
Case = tuple[list[str], int, str]


def as_case(example: Example) -> Case | None:
    """The classifier sees normalised text, so it learns from that. None if the homograph is not a word of its own."""
    words = Normaliser("en-us").paragraph(Traced.typed(example.sentence))
    tokens = list(TOKEN.finditer(words.text))
    for index, token in enumerate(tokens):
        if words.origin(*token.span())[:2] == (example.start, example.end) and token[0].lower() in readings():
            return [token[0] for token in tokens], index, example.reading
    return None


def fit(cases: Sequence[Case]) -> Weights:
    """Multinomial logistic regression, with one row for each reading of each case."""
    columns: dict[tuple[str, str], int] = {}
    rows, groups, is_right = [], [], []
    for number, (tokens, index, right) in enumerate(cases):
        grammar, subject = features(tokens, index)
        for rank, reading in enumerate(readings()[tokens[index].lower()]):
            # Only differences between readings matter, so the first needs no weights of its own.
            own = [(reading.name, feature) for feature in (*grammar, *subject)] if rank else []
            shared = [(reading.part_of_speech, feature) for feature in grammar if reading.part_of_speech != "other"]
            rows.append([columns.setdefault(key, len(columns)) for key in (*own, *shared)])
            groups.append(number)
            is_right.append(reading.name == right)
    starts = np.cumsum([0, *map(len, rows)])
    matrix = sparse.csr_array((np.ones(starts[-1]), np.concatenate(rows).astype(int), starts))
    group, wanted = np.array(groups), np.array(is_right, float)

    def loss(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        scores = matrix @ weights
        totals = np.bincount(group, np.exp(scores))
        gradient = matrix.T @ (np.exp(scores) / totals[group] - wanted) + 2 * PENALTY * weights
        return np.log(totals).sum() - scores @ wanted + PENALTY * weights @ weights, gradient

    fitted = optimize.minimize(loss, np.zeros(len(columns)), jac=True, method="L-BFGS-B").x
    table: Weights = {}
    for (owner, feature), column in sorted(columns.items()):
        if abs(tenths := round(10 * fitted[column])) >= SMALLEST_WEIGHT:
            table.setdefault(owner, {})[feature] = tenths
    return table


def cross_validated(cases: Sequence[Case], always: Sequence[Case]) -> float:
    right = 0
    for fold in range(FOLDS):
        weights = fit([*(case for number, case in enumerate(cases) if number % FOLDS != fold), *always])
        right += sum(best_reading(tokens, index, weights).name == name for tokens, index, name in cases[fold::FOLDS])
    return right / len(cases)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m voxkiln.train.homographs", description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--cross-validate", action="store_true", help="print the accuracy, and write nothing")
    arguments = parser.parse_args()
    cases = list(filter(None, map(as_case, wikipedia(arguments.checkout / "data" / "train"))))
    added = list(filter(None, map(as_case, everyday())))
    if arguments.cross_validate:
        print(f"{cross_validated(cases, added):.2%} of {len(cases)} sentences, in {FOLDS} folds")
        return
    table = fit([*cases, *added])
    lines = (f'"{owner}":{json.dumps(own, ensure_ascii=False, separators=(",", ":"))}' for owner, own in table.items())
    WEIGHTS.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8", newline="\n")
    print(f"{WEIGHTS}: {WEIGHTS.stat().st_size / 1000:.0f} kB")


if __name__ == "__main__":
    main()
