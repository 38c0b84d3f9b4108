"""Error rates without labels: confidence-based performance estimation, as in NannyML.

The labelled reference says what share of each group's cases with each score and decision were positive. If
that still holds, the scores of unlabelled predictions give their confusion matrix.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import scipy

from monitor.arrays import Floats, Mask, ratio
from monitor.catalogue import Samples, each, statistic
from monitor.stats.gaps import gaps, interval_samples, with_interval
from monitor.stats.intervals import wilson
from monitor.stats.rates import RATES, Proportions, selectors
from monitor.stats.reading import Reading, Window
from monitor.stats.visibility import hidden
from monitor.tally.sheet import UNIT
from monitor.tally.sheets.counts import OUTCOMES

ASSUMPTION = "Assumes that a score means what it did in the reference."
CONFUSION = statistic(
    "estimated_confusion", f"The labels expected of the window's predictions. {ASSUMPTION}", "outcome"
)
RATE = with_interval("estimated_rate", f"A rate, estimated without labels. {ASSUMPTION}", "rate")
GAP = with_interval("estimated_gap", f"A gap, estimated without labels. {ASSUMPTION}", "rate")
ESTIMATED = RATES[1:]

# A curve needs this many labelled rows, and this many of each class. Smaller groups borrow the population's.
LEAST_ROWS, LEAST_OF_A_CLASS = 200, 20


@dataclass(frozen=True)
class Curves:
    """[..., slice, decision * bin]: the chance of a positive label, and the variance of that estimate."""

    chance: Floats
    variance: Floats
    own: Mask  # [..., slice]: whether the slice had the data for a curve of its own


def labelled_scores(reading: Reading) -> tuple[Floats, Floats, Floats]:
    """[..., slice, decision * bin]: the positives, the total, and how many plain rows would say as much."""
    counts = reading["labelled_scores"].astype(float)
    weights, squares = (
        np.split(counts / UNIT, 2, axis=-1) if "weights" in reading.sheets else (counts, counts)
    )
    negatives, positives = np.split(weights, 2, axis=-1)
    total = negatives + positives
    return positives, total, np.nan_to_num(ratio(total**2, np.add(*np.split(squares, 2, axis=-1))))


def curves(reading: Reading) -> Curves:
    """By isotonic regression. An empty bin takes after its neighbours and the population."""
    positives, total, flat = labelled_scores(reading)
    shape = *flat.shape[:-1], 2, flat.shape[-1] // 2
    hits, size = (np.nan_to_num(ratio(positives, total)) * flat).reshape(shape), flat.reshape(shape)
    rows, of_class = size.sum(axis=(-2, -1)), hits.sum(axis=(-2, -1))
    own = (rows >= LEAST_ROWS) & (np.minimum(of_class, rows - of_class) >= LEAST_OF_A_CLASS)
    # Where the score alone decides, the two decisions are two parts of one curve.
    if size.reshape(-1, *shape[-2:]).any(axis=0).all(axis=0).sum() <= 1:
        hits, size = hits.sum(axis=-2, keepdims=True), size.sum(axis=-2, keepdims=True)
    near_hits, near_size = hits @ _neighbours(shape[-1]), size @ _neighbours(shape[-1])
    everyone = (near_hits[..., :1, :, :] + 1e-9) / (near_size[..., :1, :, :] + 2e-9)
    near_size += 1 / 2
    smooth, weights = (near_hits + everyone / 2) / near_size, size + 1e-3
    chance, rising = (hits + 1e-3 * smooth) / weights, reading.config.high_score == "positive"
    for at in np.ndindex(chance.shape[:-1]):
        chance[at][:-1] = scipy.optimize.isotonic_regression(
            chance[at][:-1], weights=weights[at][:-1], increasing=rising
        ).x
    variance = smooth * (1 - smooth) / near_size
    chance, variance = (np.broadcast_to(each, shape).reshape(flat.shape) for each in (chance, variance))
    return Curves(chance, variance, own)


@cache
def _neighbours(bins: int) -> Floats:
    """Averages over nearby bins. The last holds the predictions without a score, and is near to none."""
    place = np.arange(bins)
    near = np.exp(-np.abs(place - place[:, None]) / 2)
    near[-1, :-1] = near[:-1, -1] = 1e-4
    return np.asarray(near / near.sum(axis=0))


class Estimate:
    """What some curves expect of some scores, which are [..., slice, decision * bin]."""

    def __init__(self, scores: Floats, chance: Floats, variance: Floats) -> None:
        def by_decision(cells: Floats) -> Floats:
            return np.asarray(cells.reshape(*cells.shape[:-1], 2, -1).sum(axis=-1))

        self._rows, self._positives, self._squares = (
            by_decision(scores * chance**power) for power in range(3)
        )
        self._uncertainty = by_decision(scores**2 * variance)
        self.confusion: Floats = np.concatenate([self._rows - self._positives, self._positives], axis=-1)

    def proportions(
        self, rates: Sequence[str], *, labels: bool = False, sampling: bool = False
    ) -> Proportions:
        """Always as unsure as the curves are; on request also by the luck of the labels, or of who came."""
        hit, counted = selectors((), tuple(rates))
        total = self.confusion @ counted
        share = ratio(self.confusion @ hit, total)
        # [..., slice, decision, rate]: how a negative moves the rate, and how much more a positive does.
        negative, positive = np.split(hit - share[..., None, :] * counted, 2, axis=-2)
        step = positive - negative
        rows, positives, squares, uncertainty = (
            each[..., None] for each in (self._rows, self._positives, self._squares, self._uncertainty)
        )
        variance = step**2 * (uncertainty + labels * (positives - squares))
        if sampling:
            variance += rows * negative**2 + 2 * positives * negative * step + squares * step**2
        variance = ratio(variance.sum(axis=-2), total**2)
        if sampling:  # a sample that happens to lack the rare cases shows too little variance
            variance = np.maximum(variance, ratio(share * (1 - share), 2 * total))
        return Proportions.as_sure_as(share, variance, total)


def estimate(reading: Reading) -> Estimate | None:
    """None unless the reference has the labels, of both decisions, to calibrate on."""
    if "scores" not in reading.sheets or not reading.labels_known.can_calibrate:
        return None
    if not reading.reference["outcomes"].any():  # as in an audit, which is then spared loading scipy.optimize
        return None
    found = reading.reference.derived(curves)
    if not found.own[0] or reading.reference.derived(hidden).any():
        return None
    source = np.where(found.own, np.arange(len(found.own)), 0)
    return Estimate(reading["scores"].astype(float), found.chance[source], found.variance[source])


def samples(window: Window) -> Iterator[Samples]:
    if expected := estimate(window):
        yield window.samples(CONFUSION, expected.confusion, each("outcome", OUTCOMES), counted_in="scores")
        found = wilson(*expected.proportions(ESTIMATED, labels=True))
        yield from interval_samples(window, RATE, found, ESTIMATED)
        yield from interval_samples(window, GAP, gaps(window, found), ESTIMATED)
