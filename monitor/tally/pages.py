"""Buckets are sparse in the store. In memory, recently used ones are held as dense pages."""

from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from monitor.arrays import Ints, Mask, Numbers
from monitor.state.store import Space
from monitor.tally.levels import Run

CACHE_BYTES = 112 << 20
_PAGE_COLUMNS = 1024
_PAGE_OVERHEAD = 600
_INTEGERS = tuple(map(np.dtype, (np.int16, np.int32, np.int64)))
# Part of the state's format: a bucket is one byte that names one of these, and then its non-zero entries.
_ENTRIES = [
    np.dtype([("position", position), ("amount", amount)])
    for position in ("<u2", "<u4")
    for amount in ("<i2", "<i4", "<i8")
]


class Series(NamedTuple):
    """One sheet's buckets of one width, for one version."""

    space: Space
    sheet: int
    shelf: int
    width: int  # of a bucket; 0 for the reference, which is a single bucket
    columns: int

    @property
    def page_length(self) -> int:
        return _page_length(self.columns) if self.width else 1

    def keys(self, buckets: Ints) -> list[bytes]:
        # Width and time come first, so that old buckets of all sheets lie together.
        head, tail = self.space.key(self.width), self.space.key(self.sheet, self.shelf)[-16:]
        return [head + time + tail for time in (buckets * self.width).astype(">i8").view("V8").tolist()]


@cache
def _page_length(columns: int) -> int:
    return min(max(_PAGE_COLUMNS // columns, 1), 64)


@dataclass(slots=True)
class Page:
    """Most counts are small, so a page's integers are only as wide as they need to be."""

    counts: Numbers  # [bucket, row, column]; empty pages have no rows
    changed: Mask
    bound: int = 0  # no count is further from 0

    def make_room(self, rows: int, gain: int) -> None:
        """For this many rows, and for any count to move by `gain`."""
        old = self.counts
        if _integers(self.bound + gain).itemsize > old.itemsize:
            self.bound = _magnitude(old)
        self.bound += gain
        kind = np.promote_types(old.dtype, _integers(self.bound))
        if old.shape[1] < rows or kind != old.dtype:
            self.counts = np.zeros((len(old), max(rows, old.shape[1]), old.shape[2]), dtype=kind)
            self.counts[:, : old.shape[1]] = old


class Pages:
    """One cache for all models, so that memory does not grow with their number or with their windows."""

    def __init__(self, budget: int = CACHE_BYTES) -> None:
        self._budget = budget
        self._used = 0
        self._pages: OrderedDict[tuple[Series, int], Page] = OrderedDict()
        self._changed: set[tuple[Series, int]] = set()

    def add_up(self, series: Series, first: int, end: int, total: Ints) -> None:
        for _, part in self.parts(series, first, end):
            total[: part.shape[1]] += part[0] if len(part) == 1 else np.add.reduce(part, dtype=np.int64)

    def add(self, series: Series, rows: int, buckets: Ints, positions: Ints, amounts: Ints) -> None:
        """Add each amount at its row of `positions`, which are distinct, within its bucket.

        Buckets are in ascending order.
        """
        places = buckets % series.page_length
        positions = positions + (places * (rows * series.columns))[:, None]
        for part, page in self._to_change(series, rows, buckets, np.abs(amounts)):
            gains = amounts[part].astype(page.counts.dtype).repeat(positions.shape[1])
            np.add.at(page.counts.reshape(-1), positions[part].reshape(-1), gains)

    def add_blocks(self, series: Series, buckets: Ints, blocks: Numbers) -> None:
        """Add [bucket, row, column] to distinct buckets, in ascending order."""
        for part, page in self._to_change(series, blocks.shape[1], buckets, np.abs(blocks).max(axis=(1, 2))):
            page.counts[buckets[part] % series.page_length] += blocks[part]

    def _to_change(
        self, series: Series, rows: int, buckets: Ints, gains: Ints
    ) -> Iterator[tuple[slice, Page]]:
        """Each page that the buckets are on, with room for the rows and gains, and its part of them."""
        length = series.page_length
        start = 0
        while start < len(buckets):
            number, first = divmod(int(buckets[start]), length)
            end = int(buckets.searchsorted((number + 1) * length))
            page = self._page(series, number)
            self._used -= page.counts.nbytes
            page.make_room(rows, int(gains[start:end].sum(dtype=float)))
            self._used += page.counts.nbytes
            page.changed[first : buckets[end - 1] % length + 1] = True
            self._changed.add((series, number))
            yield slice(start, end), page
            start = end

    def flush(self) -> None:
        """Hand every changed bucket to the store."""
        for name in list(self._changed):
            self._write(name, self._pages[name])

    def delete(self, space: Space, runs: list[Run]) -> None:
        until = {run.width: run.end for run in runs}
        for name in [name for name in self._pages if name[0].space is space and name[0].width in until]:
            series, number = name
            gone = until[series.width] // series.width - number * series.page_length
            if gone >= series.page_length:
                self._drop(name)
            elif gone > 0:
                self._pages[name].changed[:gone] = False
        for run in runs:
            space.delete(space.between((run.width, run.start), (run.width, run.end)))

    def parts(self, series: Series, first: int, end: int) -> Iterator[tuple[int, Numbers]]:
        """The buckets that may hold anything, as [bucket, row, column], each with its offset."""
        length = series.page_length
        for number in range(first // length, -(-end // length) if end > first else 0):
            counts = self._page(series, number).counts
            if counts.shape[1]:
                start = max(first - number * length, 0)
                yield number * length + start - first, counts[start : end - number * length]

    def _page(self, series: Series, number: int) -> Page:
        name = series, number
        if page := self._pages.get(name):
            self._pages.move_to_end(name)
            return page
        while self._used > self._budget and self._pages:
            oldest = next(iter(self._pages))
            self._write(oldest, self._pages[oldest])
            self._drop(oldest)
        page = self._pages[name] = _load(series, number)
        self._used += page.counts.nbytes + _PAGE_OVERHEAD
        return page

    def _drop(self, name: tuple[Series, int]) -> None:
        self._used -= self._pages.pop(name).counts.nbytes + _PAGE_OVERHEAD
        self._changed.discard(name)

    def _write(self, name: tuple[Series, int], page: Page) -> None:
        series, number = name
        offsets = np.flatnonzero(page.changed)
        counts, size = page.counts[offsets].reshape(-1), page.counts[0].size
        places = np.flatnonzero(counts != 0)
        amounts = counts[places]
        kind = 3 * (size > 1 << 16) + _INTEGERS.index(_integers(_magnitude(amounts)))
        entries = np.empty(len(places), dtype=_ENTRIES[kind])
        entries["position"], entries["amount"] = places % size, amounts
        edges = (places.searchsorted(np.arange(len(offsets) + 1) * size) * entries.itemsize).tolist()
        head, stored = bytes([kind]), entries.tobytes()
        values = [head + stored[start:end] if start < end else None for start, end in pairwise(edges)]
        keys = series.keys(number * series.page_length + offsets)
        series.space.table.put_many(zip(keys, values, strict=True))
        page.changed[:] = False
        self._changed.discard(name)


def _load(series: Series, number: int) -> Page:
    length = series.page_length
    stored = series.space.table.get_many(series.keys(np.arange(number * length, (number + 1) * length)))
    page = Page(np.zeros((length, 0, series.columns), dtype=_INTEGERS[0]), np.zeros(length, dtype=bool))
    for kind in {value[0] for value in stored if value}:
        alike = [value[1:] if value and value[0] == kind else b"" for value in stored]
        entries = np.frombuffer(b"".join(alike), dtype=_ENTRIES[kind])
        page.make_room(int(entries["position"].max()) // series.columns + 1, _magnitude(entries["amount"]))
        offsets = np.arange(length).repeat([len(value) // entries.itemsize for value in alike])
        page.counts.reshape(-1)[offsets * page.counts[0].size + entries["position"]] = entries["amount"]
    return page


def sums_of(members: Numbers, part: Numbers) -> Ints:
    """[sum, row, column] of a page's buckets. `members` is [sum, bucket], in float32 zeros and ones."""
    # Products of floats are much the fastest. NumPy picks one that holds the sum of a page's narrow integers.
    members = members.astype(np.int64) if part.dtype == np.int64 else members
    return np.asarray(members.dot(part.reshape(len(part), -1)), dtype=np.int64).reshape(-1, *part.shape[1:])


def _integers(bound: int) -> np.dtype:
    return _INTEGERS[(bound >= 1 << 15) + (bound >= 1 << 31)]


def _magnitude(counts: Numbers) -> int:
    return max(int(counts.max(initial=0)), -int(counts.min(initial=0)))
