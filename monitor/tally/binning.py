"""Sorts rows into piles of one time bucket and one cell, so that each sheet adds piles instead of rows."""

from collections.abc import Iterator, Mapping
from functools import cached_property

import numpy as np
import scipy

from monitor.arrays import Ints, Numbers
from monitor.tally.sheet import Entries
from monitor.times import SECOND

# The most buckets times rows that are made dense at once.
_BLOCK = 1024


def cells_of(groups: Ints) -> tuple[Ints, Ints]:
    """The distinct rows of `groups` in order of appearance, and each row's position among them."""
    codes = np.zeros(len(groups), dtype=np.int64)
    for column in groups.T:
        if codes.max() >= 1 << 40:
            codes = np.unique(codes, return_inverse=True)[1]
        codes = codes * (column.max() + 1) + column
    if codes.max() > 4 * len(codes):
        codes = np.unique(codes, return_inverse=True)[1]
    first = np.full(codes.max() + 1, len(codes))
    np.minimum.at(first, codes, np.arange(len(codes)))
    firsts = np.sort(first[first < len(codes)])
    first[codes[firsts]] = np.arange(len(firsts))
    return groups[firsts], first[codes]


def _ranked(numbers: Ints) -> tuple[Ints, Ints]:
    """The distinct numbers in order, and each one's position among them. Sorting is the slower way."""
    least = numbers.min()
    if numbers.max() - least > 8 * len(numbers):
        return np.unique(numbers, return_inverse=True)
    offsets = numbers - least
    ranks = np.bincount(offsets)
    distinct = np.flatnonzero(ranks > 0)
    ranks[distinct] = np.arange(len(distinct))
    return distinct + least, ranks[offsets]


class Piles:
    """Piles are in order of time. `times` and `cells` describe each."""

    def __init__(self, times: Ints, cells: Ints, signs: Ints) -> None:
        (moments, moment), count = _ranked(times), cells.max() + 1
        keys, self._pile = _ranked(moment * count + cells)
        self._signs = signs
        self.times, self.cells = moments[keys // count], keys % count

    @cached_property
    def _order(self) -> Ints:
        return np.argsort(self._pile)

    def add_up(self, entries: Entries, width: int) -> tuple[Ints, Ints, Ints]:
        """Pile, column and amount of everything to add, in order of pile."""
        count = len(self._pile)
        assert entries.columns is not None
        columns = entries.columns.reshape(count, -1)
        amounts = self._signs[:, None] * (columns >= 0)
        if entries.amounts is not None:
            amounts *= entries.amounts.reshape(count, -1)
        columns = np.maximum(columns, 0)
        if len(self.times) * width > 2 * columns.size:
            order = self._order
            piles = np.repeat(self._pile[order], columns.shape[1])
            return piles, columns[order].reshape(-1), amounts[order].reshape(-1)
        sums = np.zeros(len(self.times) * width, dtype=np.int64)
        np.add.at(sums, (self._pile[:, None] * width + columns).reshape(-1), amounts.reshape(-1))
        positions = np.flatnonzero(sums != 0)
        return positions // width, positions % width, sums[positions]

    @property
    def samples(self) -> Ints:
        """The position of one row of each pile."""
        rows = np.empty(len(self.times), dtype=np.int64)
        rows[self._pile] = np.arange(len(self._pile))
        return rows

    def sums(self, amounts: Numbers) -> Numbers:
        """[pile, column], for a sheet whose every row fills every column."""
        # Narrow integers add up faster, where no sum can outgrow them.
        kind: type[np.signedinteger] = (
            np.int32 if amounts.dtype == np.int16 and np.abs(self._signs).sum() < 1 << 16 else np.int64
        )
        count = len(self._pile)
        members = scipy.sparse.csc_array(
            (self._signs.astype(kind), self._pile, np.arange(count + 1)), (len(self.times), count)
        )
        return np.asarray(members @ amounts)

    def blocks(
        self, amounts: Numbers, targets: Ints, rows: int, floors: Mapping[int, int]
    ) -> Iterator[tuple[int, Ints, Numbers]]:
        """For such a sheet: width, buckets, and [bucket, row, column]."""
        sums, times, views = self.sums(amounts), self.times * SECOND, targets.shape[1]
        kind = sums.dtype
        for width, floor in floors.items():
            first = int(np.searchsorted(times, floor))
            buckets, starts, place = np.unique(times[first:] // (width or 1), True, True)
            step, starts = max(_BLOCK // rows, 1), np.append(starts, len(place))
            for at in range(0, len(buckets), step):
                some = buckets[at : at + step]
                low, high = starts[at], starts[at + len(some)]
                places = (place[low:high, None] - at) * rows + targets[self.cells[first + low : first + high]]
                spread = scipy.sparse.csc_array(
                    (np.ones(places.size, kind), places.reshape(-1), np.arange(0, places.size + 1, views)),
                    (len(some) * rows, high - low),
                )
                block = spread @ sums[first + low : first + high]
                yield width, some, block.reshape(len(some), rows, -1)
