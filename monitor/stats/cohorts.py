"""Labels by when their predictions were made. A cohort is the predictions of one span of time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from monitor.arrays import Floats, Ints, ratio
from monitor.stats.intervals import Interval, wilson
from monitor.stats.rates import RATES, Proportions, proportions
from monitor.stats.reading import Window
from monitor.stats.visibility import hidden
from monitor.tally.sheets.delays import DELAY_BINS, DELAY_BOUNDS
from monitor.times import END_OF_TIME

_LONGEST = np.array([*DELAY_BOUNDS, END_OF_TIME])
_SHEETS = {"outcomes": "cohorts", "weights": "cohort_weights"}


def by_cohort(summed: Callable[[str], Ints], slices: int, ages: Ints, assumed: Ints) -> Callable[[str], Ints]:
    """Reads `outcomes` and `weights` as the labels that came within `ages` of their predictions.

    `assumed` says whether default labels count. Both are [...], as the sheets are [..., slice, column].
    Intersections have no cohorts, and read as empty.
    """
    counted = np.concatenate([ages[..., None] >= _LONGEST, assumed[..., None] > 0], axis=-1).astype(np.int64)

    def read(sheet: str) -> Ints:
        if sheet not in _SHEETS:
            return summed("people" if sheet == "labelled_people" else sheet)
        sums = summed(_SHEETS[sheet])
        tables = sums.reshape(*sums.shape[:-1], 1 + (sheet == "weights"), DELAY_BINS + 1, -1)
        kept = (counted[..., None, None, None, :] @ tables).reshape(*sums.shape[:-1], -1)
        padded = np.zeros((*kept.shape[:-2], slices, kept.shape[-1]), dtype=np.int64)
        padded[..., : kept.shape[-2], :] = kept
        return padded

    return read


@dataclass(frozen=True)
class Cohort:
    """Arrays are by slice, for the population and the groups."""

    predictions: Ints
    # The share that has a label, of those whose outcome can be seen.
    complete: Floats
    # Each with its 95% interval. Only a binary model has them.
    rates: dict[str, Interval]


def cohort(window: Window, now: int, rates: Sequence[str] = RATES) -> Cohort:
    """The predictions made in the window, with all the labels that they have by now."""
    default, groups = window.config.labels.default, int((window.slices.depth < 2).sum())
    applied = np.array(default is not None and window.ends + default.after <= now)
    summed = by_cohort(window.summed, len(window.slices), np.array(END_OF_TIME), applied)
    made = replace(window, summed=summed, starts=np.array(now), ends=np.array(now + 1))
    labelled, decided = summed("outcomes")[:groups], made["decisions"][:groups]
    found: dict[str, Interval] = {}
    visible = decided.sum(axis=-1)
    if window.config.task == "binary":
        seen = ~made.derived(hidden)
        labelled, visible = labelled * np.tile(seen, 2), decided @ seen
        value, low, high = wilson(*Proportions(*(side[:groups] for side in proportions(made, rates))))
        found = {rate: (value[:, i], low[:, i], high[:, i]) for i, rate in enumerate(rates)}
    complete = np.minimum(ratio(labelled.sum(axis=-1), visible * window.config.labels.sample), 1)
    return Cohort(decided.sum(axis=-1), complete, found)
