"""The counts behind every rate. They are exported even where the rate is undefined."""

from collections.abc import Iterator

import numpy as np

from monitor.catalogue import Samples, each, statistic
from monitor.stats.rates import by_class
from monitor.stats.reading import Window
from monitor.tally.sheets.counts import OUTCOMES

PREDICTIONS = statistic("window_predictions", "Predictions in the window.")
CONFUSION = statistic(
    "confusion",
    "Predictions whose label became known in the window. "
    "A multiclass model has `tp:CLASS` and so on, and a regression `labelled`.",
    "outcome",
)
WITHHELD = statistic(
    "withheld", "1 while some of a group's statistics are withheld, as too few people are in it."
)


def samples(window: Window) -> Iterator[Samples]:
    yield window.samples(PREDICTIONS, window["decisions"].sum(axis=-1), counted_in="decisions")
    outcomes, names = window["outcomes"], list(OUTCOMES)
    if window.config.task == "regression":
        names = ["labelled"]
    elif window.config.task == "multiclass":
        size = window.config.class_count
        table = outcomes.reshape(-1, size, size)
        right, true, chosen = table.diagonal(axis1=1, axis2=2), table.sum(axis=2), table.sum(axis=1)
        rest = outcomes.sum(axis=1, keepdims=True) - true - chosen + right
        outcomes, names = (
            np.hstack([rest, chosen - right, true - right, right]),
            by_class(window.config, names),
        )
    yield window.samples(CONFUSION, outcomes, each("outcome", names), counted_in="outcomes")
    withheld = window.withheld("decisions") | window.withheld("outcomes")
    yield window.samples(WITHHELD, np.where(withheld, 1, np.nan))
