"""Buckets are sparse in the store. In memory, recently used ones are held as dense pages."""

from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from monitor.arrays import Ints, Mask
from monitor.state.store import Space
from monitor.tally.levels import Run

CACHE_BYTES = 160 << 20
_PAGE_COLUMNS = 1024
_PAGE_OVERHEAD = 600
# Part of the state's format: a bucket is its non-zero entries.
_ENTRY = np.dtype([("position", "<u4"), ("amount", "<i8")])


class Series(NamedTuple):
    """One sheet's buckets of one width, for one version."""

    space: Space
    sheet: int
    shelf: int
    width: int  # of a bucket; 0 for the reference, which is a single bucket
    columns: int

    @property
    def page_length(self) -> int:
        return min(max(_PAGE_COLUMNS // self.columns, 1), 64) if self.width else 1

    def key(self, bucket: int) -> bytes:
        # Width and time come first, so that old buckets of all sheets lie together.
        return self.space.key(self.width, bucket * self.width, self.sheet, self.shelf)


@dataclass(slots=True)
class Page:
    counts: Ints  # [bucket, row, column]; empty pages have no rows
    changed: Mask


class Pages:
    """One cache for all models, so that memory does not grow with their number or with their windows."""

    def __init__(self, budget: int = CACHE_BYTES) -> None:
        self._budget = budget
        self._used = 0
        self._pages: OrderedDict[tuple[Series, int], Page] = OrderedDict()
        self._changed: set[tuple[Series, int]] = set()

    def read(self, series: Series, first: int, into: Ints) -> None:
        """Fill [bucket, row, column] with the buckets numbered from `first` on."""
        for offset, part in self._parts(series, first, first + len(into)):
            into[offset : offset + len(part), : part.shape[1]] = part

    def add_up(self, series: Series, first: int, end: int, total: Ints) -> None:
        for _, part in self._parts(series, first, end):
            total[: part.shape[1]] += part[0] if len(part) == 1 else part.sum(axis=0)

    def add(self, series: Series, rows: int, buckets: Ints, positions: Ints, amounts: Ints) -> None:
        """Add each amount at its row of `positions` within its bucket. Buckets are in ascending order."""
        length, size = series.page_length, rows * series.columns
        positions = positions + (buckets % length * size)[:, None]
        amounts = np.repeat(amounts, positions.shape[1]).reshape(positions.shape)
        for start, end, page in self._to_change(series, rows, buckets):
            np.add.at(
                page.counts.reshape(-1), positions[start:end].reshape(-1), amounts[start:end].reshape(-1)
            )

    def add_blocks(self, series: Series, buckets: Ints, blocks: Ints) -> None:
        """Add [bucket, row, column] to distinct buckets, in ascending order."""
        for start, end, page in self._to_change(series, blocks.shape[1], buckets):
            page.counts[buckets[start:end] % series.page_length] += blocks[start:end]

    def _to_change(self, series: Series, rows: int, buckets: Ints) -> Iterator[tuple[int, int, Page]]:
        """Each page that the buckets are on, with room for the rows, and where its buckets start and end."""
        length = series.page_length
        first, last = int(buckets[0]) // length, int(buckets[-1]) // length
        edges = [] if first == last else (np.flatnonzero(np.diff(buckets // length)) + 1).tolist()
        for start, end in zip([0, *edges], [*edges, len(buckets)], strict=True):
            number = int(buckets[start]) // length
            page = self._page(series, number)
            if page.counts.shape[1] < rows:
                grown = np.zeros((length, rows, series.columns), dtype=np.int64)
                grown[:, : page.counts.shape[1]] = page.counts
                self._used += grown.nbytes - page.counts.nbytes
                page.counts = grown
            page.changed[buckets[start] % length : buckets[end - 1] % length + 1] = True
            self._changed.add((series, number))
            yield start, end, page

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

    def _parts(self, series: Series, first: int, end: int) -> list[tuple[int, Ints]]:
        length = series.page_length
        parts = []
        for number in range(first // length, -(-end // length) if end > first else 0):
            counts = self._page(series, number).counts
            if counts.shape[1]:
                start = max(first - number * length, 0)
                parts.append((number * length + start - first, counts[start : end - number * length]))
        return parts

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
        for offset in np.flatnonzero(page.changed).tolist():
            bucket = page.counts[offset].reshape(-1)
            positions = np.flatnonzero(bucket)
            entries = np.empty(len(positions), dtype=_ENTRY)
            entries["position"], entries["amount"] = positions, bucket[positions]
            series.space.table.put(
                series.key(number * series.page_length + offset), entries.tobytes() or None
            )
        page.changed[:] = False
        self._changed.discard(name)


def _load(series: Series, number: int) -> Page:
    length = series.page_length
    stored = series.space.table.get_many([series.key(number * length + offset) for offset in range(length)])
    buckets = {offset: np.frombuffer(value, dtype=_ENTRY) for offset, value in enumerate(stored) if value}
    rows = max(
        (int(entries["position"][-1]) // series.columns + 1 for entries in buckets.values()), default=0
    )
    counts = np.zeros((length, rows * series.columns), dtype=np.int64)
    for offset, entries in buckets.items():
        counts[offset, entries["position"]] = entries["amount"]
    return Page(counts.reshape(length, rows, series.columns), np.zeros(length, dtype=bool))
