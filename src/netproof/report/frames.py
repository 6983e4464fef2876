"""The frame of a small SVG drawing: its scales, its ticks, and paths in it."""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from netproof.model.maps import Floats
from netproof.report.phrases import figure

WIDTH, HEIGHT = 320, 200
_RIGHT, _TOP, BOTTOM = WIDTH - 20, 14, HEIGHT - 36
_PIXELS_PER_DIGIT = 8
FARTHEST = 1e300

Span = tuple[float, float]


class Frame:
    def __init__(self, across: Span, up: Span, ticks: Sequence[tuple[float, str]]) -> None:
        """It leaves room on the left for those ticks' labels."""
        self._across, self._up = across, up
        self.left = 12 + _PIXELS_PER_DIGIT * max(len(text) for _, text in ticks)

    def x(self, value: float) -> float:
        share = (float(value) - self._across[0]) / (self._across[1] - self._across[0])
        return round(self.left + 6 + (_RIGHT - self.left - 6) * share, 2)

    def y(self, value: float) -> float:
        share = (float(value) - self._up[0]) / (self._up[1] - self._up[0])
        return round(BOTTOM - 8 - (BOTTOM - 8 - _TOP) * share, 2)

    def point(self, x: float, y: float) -> str:
        return f"{self.x(x)} {self.y(y)}"

    def line(self, places: Floats, values: Floats, stride: int = 1) -> str:
        return "".join(
            "M" + " ".join(self.point(places[n], values[n]) for n in [*own[:-1:stride], own[-1]])
            for own in stretches(values + places[: len(values)])
        )

    def area(self, places: Floats, bounds: Floats) -> str:
        lower, upper = (list(map(self.point, places, ends)) for ends in bounds.T)
        return f"M{' '.join(lower + upper[::-1])}Z"

    def box(self, across: Sequence[float], up: Sequence[float]) -> str:
        (left, right), (low, high) = map(self.x, across), map(self.y, up)
        return f"M{left} {low}H{right}V{high}H{left}Z"


def drawable(values: Floats | list[float]) -> Floats:
    return np.where(np.abs(values) < FARTHEST, values, np.nan)


def stretches(values: Floats) -> list[list[int]]:
    """The runs of steps that have a value."""
    steps = np.flatnonzero(np.isfinite(values))
    parts = np.split(steps, np.flatnonzero(np.diff(steps) > 1) + 1)
    return [part.tolist() for part in parts if len(part)]


def span_of(values: Floats) -> tuple[float, float]:
    """From the least to the greatest, and wider if those are all but equal."""
    finite = values[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 0.0)
    size = max(abs(low), abs(high))
    if high - low > max(1e-9 * size, 1 / FARTHEST):
        return low, high
    room = size / 10 if size > 1e-290 else 1
    return low - room, high + room


def ticks_of(low: float, high: float) -> list[tuple[float, str]]:
    """Two to six round numbers between the two."""
    power = Fraction(10) ** math.floor(math.log10((high - low) / 5))
    step = next(k * power for k in (1, 2, 5, 10, 20) if 5.5 * k * power >= high - low)
    counts = range(math.ceil(Fraction(low) / step), math.floor(Fraction(high) / step) + 1)
    return [(float(n * step), figure(n * step, 12)) for n in counts]
