"""Sums of real numbers of any size as integers, so that they do not depend on order and can be taken back."""

import numpy as np

from monitor.arrays import Floats, Ints
from monitor.tally.sheet import Entries

# A number is written in base 2^30, from 2^-120 to 2^240. A column holds a digit's sum over 8 billion rows.
DIGITS = 12
_BITS, _LOWEST = 30, -120
_PLACES = 2.0 ** (_LOWEST + _BITS * np.arange(DIGITS))
_LARGEST = 2.0 ** (_LOWEST + _BITS * DIGITS - 1)


def exact(*quantities: Floats) -> Entries:
    """Entries for `DIGITS` columns per quantity. NaN adds nothing."""
    rest = np.clip(np.nan_to_num(np.stack(quantities, axis=1)), -_LARGEST, _LARGEST)
    top = np.maximum((np.frexp(rest)[1] - _LOWEST) // _BITS, 2)
    # The 53 bits of a float lie within three digits.
    places, digits = top[..., None] - np.arange(3), []
    for place in np.moveaxis(_PLACES[places], -1, 0):
        digits.append(np.trunc(rest / place))
        rest = rest - digits[-1] * place
    columns = places + DIGITS * np.arange(len(quantities))[:, None]
    return Entries(columns.astype(np.int64), np.stack(digits, axis=-1).astype(np.int64))


def totals(sums: Ints) -> Floats:
    """[..., quantity * DIGITS] to [quantity, ...]

    >>> entries, sums = exact(np.array([1e30, 0.25, -1e30])), np.zeros(DIGITS, dtype=int)
    >>> np.add.at(sums, entries.columns, entries.amounts)
    >>> totals(sums).tolist()
    [0.25]
    """
    return np.moveaxis(sums.reshape(*sums.shape[:-1], -1, DIGITS) @ _PLACES, -1, 0)
