"""Decisions after human review beside the model's own, and decisions on counterfactual twins."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TypeVar

import numpy as np

from monitor.arrays import Ints
from monitor.catalogue import Samples, statistic
from monitor.stats.gaps import gaps, interval_samples, intervals, with_interval
from monitor.stats.intervals import wilson
from monitor.stats.reading import Reading, Window

OVERRIDE = with_interval(
    "override_ratio", "Share of the model's opposite decisions that review turned this way.", "direction"
)
REVIEWED_RATE = with_interval("reviewed_rate", "A rate of the final decisions, after review.", "rate")
REVIEWED_GAP = with_interval("reviewed_gap", "A gap in the final decisions, after review.", "rate")
PAIRS = statistic("twin_pairs", "Counterfactual twins of the window's predictions.")
FLIPS = with_interval(
    "twin_flip_ratio", "Share of a group's twins that got another decision than the original."
)
REVIEWED = ("selection", "tpr", "fpr")

R = TypeVar("R", bound=Reading)


def after_review(reading: R) -> R:
    """The same tallies, with each final decision in the place of the model's."""

    def summed(sheet: str) -> Ints:
        if sheet == "decisions":
            return np.asarray(np.add(*np.split(reading.summed("reviews"), 2, axis=-1)))
        return reading.summed(f"reviewed_{sheet}" if sheet in ("outcomes", "weights") else sheet)

    return replace(reading, summed=summed)


def samples(window: Window) -> Iterator[Samples]:
    if "reviews" in window.sheets:
        counts = window["reviews"]
        turned = wilson(counts[:, [1, 2]], counts[:, [0, 2]] + counts[:, [1, 3]])
        yield from interval_samples(window, OVERRIDE, turned, ("to_positive", "to_negative"), "direction")
        found = intervals(after_review(window), REVIEWED)
        yield from interval_samples(window, REVIEWED_RATE, found, REVIEWED)
        yield from interval_samples(window, REVIEWED_GAP, gaps(window, found), REVIEWED)
    if "twins" in window.sheets:
        pairs, flips = window["twins"].T
        yield window.samples(PAIRS, pairs, counted_in="twins")
        for metric, values in zip(FLIPS, wilson(flips, pairs * (pairs >= window.min_count)), strict=True):
            yield window.samples(metric, values)
