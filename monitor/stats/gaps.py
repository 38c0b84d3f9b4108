"""Each group's rates with their intervals, and their gaps to the baseline's."""

from collections.abc import Iterator, Sequence

from monitor.catalogue import Metric, Samples, each, statistic
from monitor.config.model import ModelConfig
from monitor.stats.intervals import Interval, newcombe, wilson
from monitor.stats.means import MEANS, means
from monitor.stats.rates import RATES, by_class, of_baseline, proportions
from monitor.stats.reading import Reading, Window

Metrics = tuple[Metric, Metric, Metric]


def with_interval(name: str, help: str, *labels: str) -> Metrics:
    return (
        statistic(name, help, *labels),
        statistic(f"{name}_lower", f"Lower end of the 95% interval of gapwatch_{name}.", *labels),
        statistic(f"{name}_upper", f"Upper end of the 95% interval of gapwatch_{name}.", *labels),
    )


RATE = with_interval(
    "rate", "A rate, or a regression's mean. Left out where it is undefined or cannot be known.", "rate"
)
GAP = with_interval("gap", "A group's rate minus its baseline's.", "rate")


def rates_of(config: ModelConfig) -> list[str]:
    return list(MEANS) if config.task == "regression" else by_class(config, RATES)


def intervals(reading: Reading, rates: Sequence[str]) -> Interval:
    if reading.config.task == "regression":
        return means(reading, rates).interval()
    return wilson(*proportions(reading, rates))


def gaps(reading: Reading, ours: Interval) -> Interval:
    value, low, high = (of_baseline(part, reading.baselines) for part in ours)
    return newcombe(ours, (value, low, high))


def interval_samples(
    window: Window, metrics: Metrics, found: Interval, names: Sequence[str], label: str = "rate"
) -> Iterator[Samples]:
    for metric, values in zip(metrics, found, strict=True):
        yield window.samples(metric, values, each(label, names))


def samples(window: Window) -> Iterator[Samples]:
    rates = rates_of(window.config)
    found = intervals(window, rates)
    yield from interval_samples(window, RATE, found, rates)
    yield from interval_samples(window, GAP, gaps(window, found), rates)
