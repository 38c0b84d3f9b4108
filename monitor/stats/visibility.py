"""Which rates the labels cannot give.

A lender learns the outcome only of the loans that it approved. TPR and FPR computed from those are 100% for
every group, which looks like perfect parity. Such rates are left out.
"""

import numpy as np

from monitor.arrays import Floats, Mask, Numbers, ratio
from monitor.stats.reading import Reading
from monitor.tally.sheet import UNIT

DECISIONS = ("negative", "positive")
# What else can be hidden: labels of only one class have come.
OTHER_OUTCOME = "outcome"
# A decision is hidden when it has less than this part of the labels expected, of which there are enough.
HIDDEN, ENOUGH = 0.1, 15
# Where a few cases stand for many, more must be expected before none means anything.
HEAVIEST = 100


def labels_seen(reading: Reading) -> Floats:
    """[..., label, decision] for the population, weighted."""
    seen = (
        reading["weights"][..., 0, :4] / UNIT
        if "weights" in reading.sheets
        else reading["outcomes"][..., 0, :]
    )
    return seen.reshape(*seen.shape[:-1], 2, 2).astype(float)


def shortfall(reading: Reading) -> Floats:
    """[..., decision]: the labels on each, as a part of the fewest expected. NaN if few are expected.

    Expectations are within a class of label, so that a delay which depends on the class cannot mislead. They
    come from the reference. Without one, they are the least that a working model would give.
    """
    seen, made = labels_seen(reading), reading["decisions"][..., 0, :]
    odds = _odds(made)[..., None, :]
    expected = _least(odds)
    if not reading.is_reference:
        usual = _odds(reading.reference["decisions"][0])
        expected = np.where(np.isnan(odds), _least(usual), expected)
        known = labels_seen(reading.reference)
        if known.min() >= ENOUGH and not reading.reference.derived(hidden).any():
            expected = _odds(known) * np.fmin(ratio(odds, usual), 1)
    expected = (seen[..., ::-1] * expected).sum(axis=-2)
    expected = np.minimum(expected, np.where(made.any(axis=-1, keepdims=True), made, np.inf))
    # Once every case of the other decision has its label, no delay is left to allow for.
    complete = (np.abs(ratio(seen.sum(axis=-2), made) - 1) < 0.005)[..., ::-1] & (made[..., ::-1] >= 200)
    expected = np.where(complete & (seen.sum(axis=-1) > 0).all(axis=-1, keepdims=True), made, expected)
    enough = ENOUGH * (HEAVIEST if "weights" in reading.sheets else 1)
    return np.where(expected >= enough, ratio(seen.sum(axis=-2), expected), np.nan)


def hidden(reading: Reading) -> Mask:
    """[..., decision]: those whose outcomes are not seen, by these tallies or by an earlier verdict."""
    if reading.config.task != "binary":
        return np.zeros(2, dtype=bool)
    seen, made = labels_seen(reading).sum(axis=-2), reading["decisions"][..., 0, :]
    found = (seen < HIDDEN * made) | (made == 0)
    if found.any() and seen.any():  # seldom, where labels come for everyone
        found = reading.derived(shortfall) < HIDDEN
    else:
        found[...] = False
    if found.ndim > 1:
        found = np.logical_or.accumulate(found)  # a longer span holds the shorter ones
    return np.asarray(found | np.stack([reading.lacks(decision) for decision in DECISIONS], axis=-1))


def knowable(reading: Reading, counted: Floats) -> Mask:
    """[..., 1, rate], for rates that count these [outcome, rate]."""
    if reading.config.task != "binary":
        return np.array(True)
    table = counted.reshape(2, 2, -1) > 0
    unseen, one_outcome = reading.derived(hidden), reading.lacks(OTHER_OUTCOME)[..., None]
    if one_outcome.any():  # which is too little to wait for the proof that a decision is hidden
        unlabelled = ~labels_seen(reading).any(axis=-2) & (reading["decisions"][..., 0, :] > 0)
        unseen = unseen | (one_outcome & unlabelled)
    lost = (unseen @ table.any(axis=0)) | (one_outcome & table.any(axis=1).all(axis=0))
    return np.asarray(~lost[..., None, :])


def sees_everything(reading: Reading) -> bool:
    return bool(knowable(reading, np.ones((4, 1))).all())


def _least(odds: Floats) -> Floats:
    """[..., label, decision]: right as often as chance or one time in ten, and wrong a tenth as often."""
    return np.where(np.eye(2, dtype=bool), np.maximum(odds, 0.1), odds / 10)


def _odds(counts: Numbers) -> Floats:
    return ratio(counts, counts[..., ::-1])
