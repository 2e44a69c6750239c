"""A monotonic rational-quadratic spline with identity tails (Durkan et al., 2019).

Nothing here branches on a value, so it traces to a graph that is right for every input.
"""

import torch
from torch import Tensor
from torch.nn import functional

BINS = 10
PARAMETERS = 3 * BINS - 1
BOUND = 5.0
SMALLEST = 1e-3


class Spline:
    """One spline per element, from [..., BINS] widths and heights and [..., BINS - 1] inner slopes."""

    def __init__(self, widths: Tensor, heights: Tensor, slopes: Tensor) -> None:
        self.xs, self.ys = _knots(widths), _knots(heights)
        # Slope 1 at both ends joins the tails smoothly.
        ends = torch.ones_like(slopes[..., :1])
        self.slopes = torch.cat([ends, SMALLEST + functional.softplus(slopes), ends], dim=-1)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The value, and the log of the derivative."""
        inside = x.clamp(-BOUND, BOUND)
        left, width, bottom, height, start, end = self._bin(self.xs, inside)
        chord = height / width
        along = (inside - left) / width
        bulge = along * (1 - along)
        denominator = chord + (start + end - 2 * chord) * bulge
        y = bottom + height * (chord * along**2 + start * bulge) / denominator
        derivative = chord**2 * (end * along**2 + 2 * chord * bulge + start * (1 - along) ** 2) / denominator**2
        within = x.abs() <= BOUND
        return torch.where(within, y, x), torch.where(within, derivative.log(), 0.0)

    def inverse(self, y: Tensor) -> Tensor:
        inside = y.clamp(-BOUND, BOUND)
        left, width, bottom, height, start, end = self._bin(self.ys, inside)
        chord = height / width
        rise = inside - bottom
        curvature = rise * (start + end - 2 * chord)
        a, b, c = curvature + height * (chord - start), height * start - curvature, -chord * rise
        along = 2 * c / (-b - (b * b - 4 * a * c).clamp(min=0).sqrt())
        return torch.where(y.abs() <= BOUND, left + along * width, y)

    def _bin(self, knots: Tensor, value: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor, Tensor]:
        index = (value[..., None] >= knots[..., 1:BINS]).long().sum(dim=-1, keepdim=True)
        left, right, bottom, top, start, end = (
            table.gather(-1, index + step)[..., 0] for table in (self.xs, self.ys, self.slopes) for step in (0, 1)
        )
        return left, right - left, bottom, top - bottom, start, end


def _knots(sizes: Tensor) -> Tensor:
    shares = SMALLEST + (1 - SMALLEST * BINS) * torch.softmax(sizes, dim=-1)
    inner = shares[..., : BINS - 1].cumsum(dim=-1) * (2 * BOUND) - BOUND
    edge = torch.full_like(inner[..., :1], BOUND)
    return torch.cat([-edge, inner, edge], dim=-1)
