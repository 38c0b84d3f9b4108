"""Where things go in a plot, in percent of its box. The templates turn that into SVG."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from math import floor, isfinite, log10
from statistics import median
from typing import NamedTuple

from monitor.pages.blocks import Curve, Estimate, Gaps


class Scale(NamedTuple):
    low: float
    high: float

    def __call__(self, value: float) -> float:
        """What lies outside is drawn at the edge."""
        return round(min(max(100 * (value - self.low) / ((self.high - self.low) or 1), 0), 100), 2)

    def down(self, value: float) -> float:
        return round(100 - self(value), 2)


class Drawing(NamedTuple):
    x: Scale
    y: Scale
    line: str
    ribbon: str
    band: str
    dots: list[tuple[float, float, float, Estimate]]  # position across and down, x, y


def round_up(size: float) -> float:
    """
    >>> round_up(0.23), round_up(4100), round_up(0)
    (0.3, 5000, 0)
    """
    if size <= 0:
        return 0
    power: float = 10 ** floor(log10(size))
    return next(
        round(step * power, 12) for step in (1, 1.5, 2, 3, 4, 5, 6, 8, 10) if step * power >= size * 0.999
    )


def gap_scale(block: Gaps) -> Scale:
    low, high = _reach([row.gap for row in block.rows], [row.tolerance for row in block.rows])
    reach = round_up(1.1 * max(-low, high)) or 1
    reach = min(reach, 1) if block.unit == "points" else reach
    return Scale(-reach, reach)


def draw(curve: Curve) -> Drawing:
    low, high = _reach(curve.y, curve.tolerance)
    x, y = Scale(min(curve.x), max(curve.x)), Scale(-round_up(-low), round_up(high) or float(low >= 0))
    if curve.diagonal:
        x = y = Scale(0, 1)
    across = [x(value) for value in curve.x]
    values = [(each.value, each.value) for each in curve.y]
    lines = (" ".join(f"{at},{y.down(value)}" for at, value, _ in run) for run in _runs(across, values))
    return Drawing(
        x,
        y,
        "".join(f"M{points}" for points in lines),
        _area(across, [(each.lower, each.upper) for each in curve.y], y),
        _area(across, curve.tolerance, y),
        [
            (x(at), y.down(each.value), at, each)
            for at, each in zip(curve.x, curve.y, strict=True)
            if isfinite(each.value)
        ],
    )


def _reach(estimates: Sequence[Estimate], tolerances: Sequence[tuple[float, float]]) -> tuple[float, float]:
    """Zero, every value and tolerance, and intervals of usual width: a tiny group's would squash the rest."""
    widths = [width for each in estimates if isfinite(width := each.upper - each.lower)]
    usual = 2 * median(widths) if widths else 0
    ends = [
        end
        for each in estimates
        for end in (each.value, max(each.lower, each.value - usual), min(each.upper, each.value + usual))
    ]
    shown = [
        value for value in (0, *ends, *(1.3 * end for pair in tolerances for end in pair)) if isfinite(value)
    ]
    return min(shown), max(shown)


def _runs(across: Sequence[float], pairs: Sequence[tuple[float, float]]) -> Iterator[list[tuple[float, ...]]]:
    """What is undefined leaves a hole."""
    points = ((at, *pair) for at, pair in zip(across, pairs, strict=False))
    return (list(run) for defined, run in groupby(points, lambda point: isfinite(sum(point))) if defined)


def _area(across: Sequence[float], pairs: Sequence[tuple[float, float]], y: Scale) -> str:
    outlines = (
        [*((at, high) for at, _, high in run), *((at, low) for at, low, _ in reversed(run))]
        for run in _runs(across, pairs)
    )
    return "".join("M" + " ".join(f"{at},{y.down(value)}" for at, value in each) + "Z" for each in outlines)
