"""The catalogue of statistics: each takes a window and yields samples of the metrics that it declares."""

from collections.abc import Callable, Iterator

from monitor.catalogue import Samples
from monitor.stats import (
    calibration,
    counts,
    delay,
    distances,
    drift,
    estimates,
    gaps,
    joint,
    parity,
    proxies,
    reviews,
    skill,
    summaries,
)
from monitor.stats.reading import Window

STATISTICS: list[Callable[[Window], Iterator[Samples]]] = [
    counts.samples,
    gaps.samples,
    parity.samples,
    skill.samples,
    drift.samples,
    distances.samples,
    summaries.samples,
    joint.samples,
    proxies.samples,
    delay.samples,
    estimates.samples,
    calibration.samples,
    reviews.samples,
]


def statistics(window: Window) -> list[Samples]:
    return [samples for statistic in STATISTICS for samples in statistic(window)]
