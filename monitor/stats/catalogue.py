"""The catalogue of statistics: each takes a window and yields samples of the metrics that it declares."""

from collections.abc import Callable, Iterator

from monitor.catalogue import Samples
from monitor.stats import counts, delay, drift, parity, rates, skill
from monitor.stats.reading import Window

STATISTICS: list[Callable[[Window], Iterator[Samples]]] = [
    counts.samples,
    rates.samples,
    parity.samples,
    skill.samples,
    drift.samples,
    delay.samples,
]


def statistics(window: Window) -> list[Samples]:
    return [samples for statistic in STATISTICS for samples in statistic(window)]
