"""95% intervals for proportions. They take arrays, and give NaN where a total is 0."""

import numpy as np
from numpy.typing import ArrayLike

from monitor.arrays import Floats, ratio

Z95 = 1.959963984540054
# A value, and its lower and upper ends.
Interval = tuple[Floats, Floats, Floats]


def wilson(hits: ArrayLike, total: ArrayLike, z: float = Z95) -> Interval:
    """The proportion with its Wilson (1927) score interval, within [0, 1].

    >>> [round(float(value), 4) for value in wilson(1, 1)]
    [1.0, 0.2065, 1.0]
    """
    share, spread = ratio(hits, total), ratio(z * z, total)
    centre = (share + spread / 2) / (1 + spread)
    half = np.sqrt(np.maximum(share * (1 - share) * spread + spread**2 / 4, 0)) / (1 + spread)
    return share, np.where(share == 0, 0, centre - half), np.where(share == 1, 1, centre + half)


def newcombe(ours: Interval, theirs: Interval) -> Interval:
    """The difference of two proportions, from their Wilson intervals: Newcombe (1998), method 10.

    >>> [round(float(value), 4) for value in newcombe(wilson(56, 70), wilson(48, 80))]
    [0.2, 0.0524, 0.3339]
    """
    (share, low, high), (other, other_low, other_high) = ours, theirs
    gap = share - other
    return (
        gap,
        gap - np.hypot(share - low, other_high - other),
        gap + np.hypot(high - share, other - other_low),
    )
