"""How long labels take."""

from collections.abc import Iterator

import numpy as np

from monitor.arrays import Floats, Ints, ratio
from monitor.catalogue import Samples, each, statistic
from monitor.stats.reading import Window
from monitor.tally.sheets import DELAY_BOUNDS
from monitor.times import SECOND

DELAY = statistic(
    "label_delay_seconds",
    "Time from prediction to label, for labels that became known in the window. Percentiles are binned.",
    "statistic",
)
_EDGES = np.array([0, *DELAY_BOUNDS, 2 * DELAY_BOUNDS[-1]]) / SECOND


def percentile(histogram: Ints, share: float) -> Floats:
    """Interpolated within its bin; NaN for an empty histogram."""
    below = np.cumsum(histogram, axis=-1) - histogram
    wanted = share * histogram.sum(axis=-1, keepdims=True)
    filled = np.where(histogram > 0, np.clip(ratio(wanted - below, histogram), 0, 1), below < wanted)
    return np.where(wanted[..., 0] > 0, filled @ np.diff(_EDGES), np.nan)


def samples(window: Window) -> Iterator[Samples]:
    histogram, seconds = window["delays"][:, :-1], window["delays"][:, -1]
    values = [ratio(seconds, histogram.sum(axis=-1)), percentile(histogram, 0.5), percentile(histogram, 0.9)]
    yield window.samples(DELAY, np.stack(values, axis=-1), each("statistic", ("mean", "median", "p90")))
