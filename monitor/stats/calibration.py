"""Whether scores, read as probabilities, mean what they say. Left out for scores outside [0, 1].

The expected calibration error is the mean distance between score and outcome over ten equal bins. The
generalized false-positive rate is the mean score of the negatives, and the generalized false-negative rate
is one minus that of the positives: Pleiss et al., "On Fairness and Calibration" (2017).
"""

from collections.abc import Iterator

import numpy as np

from monitor.arrays import Floats, ratio
from monitor.catalogue import Metric, Samples, each, statistic
from monitor.stats.reading import Window
from monitor.stats.visibility import OTHER_OUTCOME, hidden
from monitor.tally.sheets.scores import RELIABILITY_BINS

CALIBRATION = statistic(
    "calibration", "Expected calibration error, Brier score, and generalized FPR and FNR.", "statistic"
)
RELIABILITY = statistic(
    "reliability_ratio",
    "The reliability curve over the longest window: each bin's mean score, and its share of positives.",
    "bin",
    "statistic",
)
STATISTICS = ("ece", "brier", "generalized_fpr", "generalized_fnr")
BINS = [f"{bin / RELIABILITY_BINS:.1f}-{(bin + 1) / RELIABILITY_BINS:.1f}" for bin in range(RELIABILITY_BINS)]


def _sums(window: Window) -> Floats:
    """[rows | weight | scores | their squares, label, slice, bin]"""
    counts = window["reliability"]
    sums = counts[:, :-1].reshape(len(counts), 2, 4, RELIABILITY_BINS).transpose(2, 1, 0, 3).astype(float)
    usable = counts[0, -1] <= 0.01 * sums[0, :, 0].sum() and not window.lacks(OTHER_OUTCOME)
    return np.asarray(sums * usable)


def curve(window: Window, metric: Metric = RELIABILITY) -> Samples:
    rows, weights, scores, _ = _sums(window)
    total = np.where(rows.sum(axis=0) >= window.min_count, weights.sum(axis=0), 0)
    values = np.hstack([ratio(scores.sum(axis=0), total), ratio(weights[1], total)])
    columns = [{"bin": bin, "statistic": name} for name in ("score", "outcome") for bin in BINS]
    return window.samples(metric, values, columns)


def samples(window: Window) -> Iterator[Samples]:
    if "reliability" not in window.sheets:
        return
    _, by_bin, scores_by_bin, squares = _sums(window)
    weights, scores, total = by_bin.sum(axis=-1), scores_by_bin.sum(axis=-1), by_bin.sum(axis=(0, 2))
    both_decisions = not window.derived(hidden).any()
    values = [
        ratio(np.abs(scores_by_bin.sum(axis=0) - by_bin[1]).sum(axis=-1), total),
        ratio(squares.sum(axis=(0, 2)) - 2 * scores[1] + weights[1], total),
        ratio(scores[0], weights[0] * both_decisions),
        1 - ratio(scores[1], weights[1] * both_decisions),
    ]
    yield window.samples(CALIBRATION, np.stack(values, axis=-1), each("statistic", STATISTICS))
    if window.is_main:
        yield curve(window)
