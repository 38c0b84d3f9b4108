"""On request, what each column looks like. The mean and the deviation are exact.

A quantile, the minimum or the maximum is the mean of the values in its cell of the fine grid, so it is within
2% of the reference's spread, or of its own distance from the reference's median (28% beyond 70 spreads). The
distinct count is a sketch's (Flajolet and Martin, 1985), with a standard error of about 4%.
"""

from collections.abc import Iterator

import numpy as np
import scipy

from monitor.arrays import Floats, Ints, ratio
from monitor.catalogue import Samples, statistic
from monitor.stats.reading import Reading, Window
from monitor.tally.bins import NumericBins
from monitor.tally.sheet import UNIT
from monitor.tally.sheets.details import CELLS, RANKS, REGISTERS, edges_of
from monitor.tally.sums import totals

SUMMARY = statistic(
    "column_summary",
    "With `drift.summaries`: a column's mean, deviation, quantiles and so on.",
    "column",
    "statistic",
)
QUANTILES = {"min": 0, "p01": 0.01, "p25": 0.25, "median": 0.5, "p75": 0.75, "p99": 0.99, "max": 1}


class Grid:
    """A column's fine histogram. Arrays are [slice, cell]."""

    def __init__(self, reading: Reading, sheet: str) -> None:
        bins = reading.sheets[sheet].bins
        assert isinstance(bins, NumericBins)
        counts, places, self.moments = np.split(reading[sheet], [CELLS, 2 * CELLS], axis=-1)
        self.edges, self.rows = edges_of(bins), counts.sum(axis=-1)
        self.shares, self.below = (
            ratio(each, self.rows[:, None]) for each in (counts, counts.cumsum(axis=-1))
        )
        self.within = ratio(places / UNIT, counts)

    def quantile(self, level: float) -> Floats:
        cell = ((self.below >= level) & (self.shares > 0)).argmax(axis=-1)
        return np.asarray(
            self.edges[cell] + self.within[np.arange(len(cell)), cell] * np.diff(self.edges)[cell]
        )

    def summary(self) -> dict[str, Floats]:
        first, second = totals(self.moments)
        mean = ratio(first, self.rows)
        deviation = np.sqrt(np.maximum(ratio(second - first * mean, self.rows - 1), 0))
        moments = {"mean": mean + self.edges[CELLS // 2], "std": deviation}
        return moments | {name: self.quantile(level) for name, level in QUANTILES.items()}


def distinct(sketch: Ints) -> float:
    """The number of values that would be expected to fill as many of the sketch's cells."""
    chances, filled = 0.5 ** np.arange(1, RANKS + 1) / REGISTERS, int((sketch > 0).sum())
    return round(
        scipy.optimize.brentq(lambda count: REGISTERS * (1 - (1 - chances) ** count).sum() - filled, 0, 1e12)
    )


def samples(window: Window) -> Iterator[Samples]:
    for name in window.sheets if window.config.drift.summaries else ():
        family, _, column = name.partition(":")
        if family == "grid":
            found = Grid(window, name).summary()
            columns = [{"column": column, "statistic": statistic} for statistic in found]
            yield window.samples(SUMMARY, np.stack(list(found.values()), axis=-1), columns)
        elif family == "distinct":
            columns = [{"column": column, "statistic": "distinct"}]
            yield window.samples(SUMMARY, distinct(window[name][0]), columns, counted_in=name)
