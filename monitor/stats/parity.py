"""Fairlearn's summaries of an attribute: largest rate minus smallest, and smallest over largest.

Groups whose rate is undefined take no part, and at least two must be left. Equalized odds takes the worse of
TPR and FPR, and needs both.
"""

from collections.abc import Iterator

import numpy as np

from monitor.arrays import ratio
from monitor.catalogue import Samples, declare, each
from monitor.stats.rates import proportions
from monitor.stats.reading import Window

CRITERIA = ("demographic_parity", "equal_opportunity", "equalized_odds")
_LABELS = ("model", "version", "window", "attribute", "criterion")
DIFFERENCE = declare(
    "parity_difference", "Largest minus smallest rate among an attribute's groups.", *_LABELS
)
RATIO = declare("parity_ratio", "Smallest over largest rate among an attribute's groups.", *_LABELS)


def samples(window: Window) -> Iterator[Samples]:
    if window.config.task != "binary":
        return
    shares = ratio(*proportions(window, ("selection", "tpr", "fpr")))
    differences, ratios = [], []
    for members in window.slices.partitions.values():
        enough = (~np.isnan(shares[members])).sum(axis=0) >= 2
        largest = np.where(enough, np.fmax.reduce(shares[members]), np.nan)
        smallest = np.fmin.reduce(shares[members])
        difference, quotient = largest - smallest, ratio(smallest, largest)
        differences.append([*difference[:2], difference[1:].max()])
        ratios.append([*quotient[:2], quotient[1:].min()])
    rows, columns = each("attribute", list(window.slices.partitions)), each("criterion", CRITERIA)
    yield Samples(DIFFERENCE, differences, window.labels, rows, columns)
    yield Samples(RATIO, ratios, window.labels, rows, columns)
