"""How long labels take, and how many have come."""

from collections.abc import Iterator

import numpy as np

from monitor.arrays import Floats, Ints, ratio
from monitor.catalogue import Samples, each, statistic
from monitor.stats.reading import Window
from monitor.tally.sheets.delays import DELAY_BINS, DELAY_BOUNDS
from monitor.times import SECOND

DELAY = statistic(
    "label_delay_seconds",
    "Time from prediction to label, for labels that became known in the window. Percentiles are binned.",
    "statistic",
)
COVERAGE = statistic(
    "label_coverage_ratio", "Share of the window's predictions that have a real label so far."
)
_EDGES = np.array([0, *DELAY_BOUNDS, 2 * DELAY_BOUNDS[-1]]) / SECOND


def by_class(delays: Ints) -> Ints:
    """The sheet `delays` as [..., class, bin]."""
    return delays[..., :-1].reshape(*delays.shape[:-1], delays.shape[-1] // DELAY_BINS, DELAY_BINS)


def mean_seconds(delays: Ints) -> Floats:
    return ratio(delays[..., -1], delays[..., :-1].sum(axis=-1))


def percentile(histogram: Ints, share: float) -> Floats:
    """Interpolated within its bin; NaN for an empty histogram."""
    below = np.cumsum(histogram, axis=-1) - histogram
    wanted = share * histogram.sum(axis=-1, keepdims=True)
    filled = np.where(histogram > 0, np.clip(ratio(wanted - below, histogram), 0, 1), below < wanted)
    return np.where(wanted[..., 0] > 0, filled @ np.diff(_EDGES), np.nan)


def samples(window: Window) -> Iterator[Samples]:
    histogram = by_class(window["delays"]).sum(axis=-2)
    values = [mean_seconds(window["delays"]), percentile(histogram, 0.5), percentile(histogram, 0.9)]
    yield window.samples(DELAY, np.stack(values, axis=-1), each("statistic", ("mean", "median", "p90")))
    cohorts = window.summed("cohorts")
    labelled = cohorts.reshape(len(cohorts), DELAY_BINS + 1, -1)[:, :-1].sum(axis=(1, 2))
    joined = window["decisions"][: len(cohorts)].sum(axis=-1) * window.config.labels.sample
    yield window.samples(COVERAGE, np.minimum(ratio(labelled, joined), 1))
