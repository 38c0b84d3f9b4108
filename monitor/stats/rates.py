"""The seven rates with Wilson intervals, and their gaps to the baseline with Newcombe intervals."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from monitor.arrays import Floats, Ints, ratio
from monitor.catalogue import Metric, Samples, each, statistic
from monitor.stats.intervals import newcombe, wilson
from monitor.stats.reading import Reading, Window
from monitor.tally.sheet import UNIT

# Which outcomes (tn, fp, fn, tp) are a rate's hits, and which are its total.
LABELLED_RATES = {
    "tpr": ((0, 0, 0, 1), (0, 0, 1, 1)),
    "fpr": ((0, 1, 0, 0), (1, 1, 0, 0)),
    "ppv": ((0, 0, 0, 1), (0, 1, 0, 1)),
    "npv": ((1, 0, 0, 0), (1, 0, 1, 0)),
    "accuracy": ((1, 0, 0, 1), (1, 1, 1, 1)),
    "prevalence": ((0, 0, 1, 1), (1, 1, 1, 1)),
}
RATES = ("selection", *LABELLED_RATES)


def with_interval(name: str, help: str, *labels: str) -> tuple[Metric, Metric, Metric]:
    return (
        statistic(name, help, *labels),
        statistic(f"{name}_lower", f"Lower end of the 95% interval of gapwatch_{name}.", *labels),
        statistic(f"{name}_upper", f"Upper end of the 95% interval of gapwatch_{name}.", *labels),
    )


RATE = with_interval("rate", "A rate. Left out where its denominator is empty.", "rate")
GAP = with_interval("gap", "A group's rate minus its baseline's.", "rate")


class Proportions(NamedTuple):
    """[..., slice, rate]. With weights, these are the unweighted counts that would say as much."""

    hits: Floats
    total: Floats


def proportions(reading: Reading, rates: Sequence[str] = RATES) -> Proportions:
    labelled = tuple(rate for rate in rates if rate != "selection")
    hits, total = _labelled(reading, labelled)
    if "selection" in rates:
        negative, positive = np.moveaxis(reading["decisions"], -1, 0)
        at = rates.index("selection")
        hits, total = _insert(hits, at, positive), _insert(total, at, negative + positive)
    return Proportions(hits, total)


def _insert(rates: Floats, position: int, column: Ints) -> Floats:
    return np.concatenate([rates[..., :position], column[..., None], rates[..., position:]], axis=-1)


@cache
def _selectors(rates: tuple[str, ...]) -> Floats:
    """[hit | counted, outcome, rate]"""
    return (
        np.array([LABELLED_RATES[rate] for rate in rates], dtype=float).reshape(-1, 2, 4).transpose(1, 2, 0)
    )


def _labelled(reading: Reading, rates: tuple[str, ...]) -> tuple[Floats, Floats]:
    hit, counted = _selectors(rates)
    if "weights" not in reading.sheets:
        return reading["outcomes"] @ hit, reading["outcomes"] @ counted
    weights, squares = np.split(reading["weights"] / UNIT, 2, axis=-1)
    total = weights @ counted
    share = ratio(weights @ hit, total)
    variance = ratio((squares @ hit) * (1 - share) ** 2 + (squares @ (counted - hit)) * share**2, total**2)
    # A share of 0 or 1 shows no variance; Kish's effective size stands in.
    size = np.where(variance > 0, ratio(share * (1 - share), variance), ratio(total**2, squares @ counted))
    return np.nan_to_num(share * size), np.nan_to_num(size)


def of_baseline(values: Floats, baselines: Ints) -> Floats:
    """[..., slice, k]: each slice's baseline's values, and NaN where it has none."""
    return np.where(baselines[:, None] >= 0, values[..., baselines, :], np.nan)


def samples(window: Window) -> Iterator[Samples]:
    share, low, high = wilson(*proportions(window))
    theirs = (
        of_baseline(share, window.baselines),
        of_baseline(low, window.baselines),
        of_baseline(high, window.baselines),
    )
    for metric, values in zip(
        (*RATE, *GAP), (share, low, high, *newcombe((share, low, high), theirs)), strict=True
    ):
        yield window.samples(metric, values, each("rate", RATES))
