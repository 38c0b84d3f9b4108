"""The counts behind every rate. They are exported even where the rate is undefined."""

from collections.abc import Iterator

import numpy as np

from monitor.catalogue import Samples, each, statistic
from monitor.stats.reading import Window
from monitor.tally.sheets import OUTCOMES

PREDICTIONS = statistic("window_predictions", "Predictions in the window.")
CONFUSION = statistic("confusion", "Predictions whose label became known in the window.", "outcome")
WITHHELD = statistic(
    "withheld", "1 while some of a group's statistics are withheld, as too few people are in it."
)


def samples(window: Window) -> Iterator[Samples]:
    yield window.samples(PREDICTIONS, window["decisions"].sum(axis=-1), counted_in="decisions")
    yield window.samples(CONFUSION, window["outcomes"], each("outcome", OUTCOMES), counted_in="outcomes")
    withheld = window.withheld("decisions") | window.withheld("outcomes")
    yield window.samples(WITHHELD, np.where(withheld, 1, np.nan))
