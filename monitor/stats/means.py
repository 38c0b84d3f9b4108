"""A regression model's measures. An error is the output minus the label."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

from monitor.arrays import Floats, ratio
from monitor.stats.intervals import Interval
from monitor.stats.reading import Reading
from monitor.tally.sums import totals

MEANS = ("mean_output", "mean_error", "mae", "rmse")


class Means(NamedTuple):
    """[..., slice, measure]"""

    value: Floats
    spread: Floats  # the variance of one row's contribution
    total: Floats

    def interval(self) -> Interval:
        """Student's, at 95%."""
        half = scipy.special.stdtrit(np.maximum(self.total - 1, 0), 0.975) * np.sqrt(
            ratio(self.spread, self.total)
        )
        return self.value, self.value - half, self.value + half


def means(reading: Reading, measures: Sequence[str]) -> Means:
    return Means(*np.stack([_mean(reading, measure) for measure in measures], axis=-1))


def _mean(reading: Reading, measure: str) -> Floats:
    if measure == "mean_output":
        total, (first, second) = reading["decisions"][..., 0], totals(reading["outputs"])
    else:
        total, sums = reading["outcomes"][..., 0], totals(reading["errors"])
        first, second = sums[{"mean_error": [0, 2], "mae": [1, 2], "rmse": [2, 3]}[measure]]
    value = ratio(first, total)
    spread = np.maximum(ratio(second - first * value, total - 1), 0)
    if measure == "rmse":  # by the delta method
        value, spread = np.sqrt(np.maximum(value, 0)), spread / np.maximum(4 * value, 1e-300)
    return np.array([value, spread, total])
