"""Lay out one plot of speed against errors, with each bundle's size as the area of its circle."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from voxkiln.eval.scores import Result
from voxkiln.eval.scoring import mean
from voxkiln.eval.text.accuracy import pooled_rate

LEFT, RIGHT, TOP, BOTTOM = 56, 460, 30, 240
LARGEST_RADIUS = 22


@dataclass(frozen=True)
class Point:
    caption: str
    x: float
    y: float
    radius: float


@dataclass(frozen=True)
class Plot:
    measure: str
    points: list[Point]
    # Position and label.
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def trade_off_plot(results: Sequence[Result]) -> Plot | None:
    """Stand-ins have no error rate, so they are placed by their distance from the baseline."""
    subjects: dict[str, list[Result]] = {}
    for result in results:
        if result.cost:
            subjects.setdefault(result.name, []).append(result)
    rates = {
        name: pooled_rate(s.errors for result in group for s in result.sentences) for name, group in subjects.items()
    }
    if None not in rates.values():
        measure, heights = "error rate, %", {name: 100 * (rate or 0) for name, rate in rates.items()}
    else:
        measure = "log-mel distance, dB"
        heights = {name: mean(result.log_mel_db for result in group) or 0 for name, group in subjects.items()}
    if not subjects or (None in rates.values() and not any(heights.values())):
        return None
    costs = {name: cost for name, group in subjects.items() if (cost := group[0].cost)}
    x_ticks = _ticks(max(cost.real_time_factor for cost in costs.values()))
    y_ticks = _ticks(max(heights.values()) or 1)
    largest = max(cost.bytes for cost in costs.values())

    def x(value: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * value / x_ticks[-1], 1)

    def y(value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * value / y_ticks[-1], 1)

    points = [
        Point(
            f"{name}, {cost.bytes / 1e6:.0f} MB",
            x(cost.real_time_factor),
            y(heights[name]),
            max(3, LARGEST_RADIUS * math.sqrt(cost.bytes / largest)),
        )
        for name, cost in costs.items()
    ]
    return Plot(
        measure, points, [(x(tick), f"{tick:g}") for tick in x_ticks], [(y(tick), f"{tick:g}") for tick in y_ticks]
    )


def _ticks(largest: float) -> list[float]:
    """Round numbers from zero to a little beyond `largest`."""
    top = largest * 1.1
    unit = 10.0 ** math.floor(math.log10(top / 5))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor * 5 >= top)
    return [step * index for index in range(math.ceil(top / step) + 1)]
