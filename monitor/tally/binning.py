"""Sorts rows into piles of one time bucket and one cell, so that each sheet adds piles instead of rows."""

from collections.abc import Iterator, Mapping

import numpy as np
from scipy import sparse

from monitor.arrays import Ints, Numbers, run_starts
from monitor.tally.sheet import Entries
from monitor.times import SECOND

# The most buckets times rows that are made dense at once.
_BLOCK = 4096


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


class Piles:
    """Piles are in order of time. `times` and `cells` describe each."""

    def __init__(self, times: Ints, cells: Ints, signs: Ints) -> None:
        keys = times * (cells.max() + 1) + cells
        self._order = np.argsort(keys)
        starts = run_starts(keys[self._order])
        self._pile = np.empty(len(keys), dtype=np.int64)
        self._pile[self._order] = np.cumsum(starts) - 1
        self._signs = signs
        self.times = times[self._order[starts]]
        self.cells = cells[self._order[starts]]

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
        positions = np.flatnonzero(sums)
        return positions // width, positions % width, sums[positions]

    def blocks(
        self, amounts: Numbers, targets: Ints, rows: int, floors: Mapping[int, int]
    ) -> Iterator[tuple[int, Ints, Ints]]:
        """For a sheet whose every row fills every column: width, buckets, and [bucket, row, column]."""
        count, views = len(self._pile), targets.shape[1]
        members = sparse.csc_array(
            (self._signs.astype(float), self._pile, np.arange(count + 1)), (len(self.times), count)
        )
        sums, times = members @ np.ascontiguousarray(amounts, dtype=float), self.times * SECOND
        for width, floor in floors.items():
            first = int(np.searchsorted(times, floor))
            buckets, starts, place = np.unique(times[first:] // (width or 1), True, True)
            step, starts = max(_BLOCK // rows, 1), np.append(starts, len(place))
            for at in range(0, len(buckets), step):
                some = buckets[at : at + step]
                low, high = starts[at], starts[at + len(some)]
                places = (place[low:high, None] - at) * rows + targets[self.cells[first + low : first + high]]
                spread = sparse.csc_array(
                    (np.ones(places.size), places.reshape(-1), np.arange(0, places.size + 1, views)),
                    (len(some) * rows, high - low),
                )
                block = (spread @ sums[first + low : first + high]).astype(np.int64)
                yield width, some, block.reshape(len(some), rows, -1)
