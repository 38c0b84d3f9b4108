"""Two versions that serve side by side, gap against gap."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from monitor.catalogue import Samples
from monitor.stats.gaps import gaps, interval_samples, intervals, with_interval
from monitor.stats.intervals import newcombe
from monitor.stats.reading import Window

DIFFERENCE = with_interval(
    "version_gap_difference",
    "A version's gap minus that of the version before it, where both have data in the window.",
    "against",
    "rate",
)


def compare(window: Window, earlier: Window, rates: Sequence[str]) -> Iterator[Samples]:
    """The interval takes the two to have served different people; for a shadow it is wider than need be."""
    groups = int((window.slices.depth < 2).sum())
    value, low, high = newcombe(*(gaps(each, intervals(each, rates)) for each in (window, earlier)))
    named = replace(window, labels={**window.labels, "against": earlier.labels["version"]})
    yield from interval_samples(named, DIFFERENCE, (value[:groups], low[:groups], high[:groups]), rates)
