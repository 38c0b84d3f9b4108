"""One model's tallies: adds rows to its sheets, and sums them over time."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from hashlib import blake2b
from itertools import pairwise
from typing import NamedTuple

import msgspec
import numpy as np

from monitor.arrays import Ints, Numbers
from monitor.config.model import ModelConfig
from monitor.ledger.codebook import Codebook
from monitor.ledger.records import Changes, Rows
from monitor.state.store import Space
from monitor.tally.binning import Piles, cells_of
from monitor.tally.bins import Bins
from monitor.tally.levels import Levels, LevelsState, Run, span_runs, ticks
from monitor.tally.pages import Pages, Series, sums_of
from monitor.tally.sheet import Entries, Fitted, Pace, Sheet
from monitor.tally.sheets import sheets_for
from monitor.tally.slices import SliceKey, SliceList, Slices
from monitor.times import END_OF_TIME, SECOND

ALL_VERSIONS = 0
_REFERENCE = 0


class SheetState(msgspec.Struct):
    name: str
    number: int
    reference_number: int
    fingerprint: bytes
    width: int
    bins: Bins | None
    views: list[str]
    since: int = 0  # rows from before this may be missing
    until: int = END_OF_TIME


class TalliesState(msgspec.Struct):
    sheets: dict[str, SheetState] = {}
    # Sheets that a new config or reference replaced. Their daily buckets stay, for the history.
    retired: list[SheetState] = []
    numbers: int = 0
    slices: dict[str, list[SliceKey]] = {}
    dropped_rows: dict[str, set[int]] = {}
    # Each present view's number. Sheets and views are numbered together, as they are added.
    views: dict[str, int] = {}
    levels: LevelsState = msgspec.field(default_factory=LevelsState)
    earliest: int = END_OF_TIME
    latest: int = 0


class Part(NamedTuple):
    """Some views of a sheet: all of them, or those that a config change has added."""

    sheet: Sheet
    views: tuple[int, ...]


class Tallies:
    def __init__(
        self, state: TalliesState, config: ModelConfig, codebook: Codebook, space: Space, pages: Pages
    ) -> None:
        self.state = state
        self._config = config
        self._codebook = codebook
        self._space = space
        self._pages = pages
        self.levels = Levels(state.levels, config.window_lengths.values(), config.history, state.latest)
        depths = {"population": 0, "groups": 1, "intersections": config.limits.depth}
        self._slices = {
            name: Slices(
                state.slices.setdefault(name, []),
                state.dropped_rows.setdefault(name, set()),
                codebook.attributes,
                depth,
                config.limits.intersections,
            )
            for name, depth in depths.items()
        }
        self.sheets: dict[str, Sheet] = {}
        # For readers to keep what they work out from the reference. It is emptied when that changes.
        self.from_reference: dict[object, object] = {}

    def configure(self, fitted: Fitted, now: int) -> list[Part]:
        """Take up the sheets that these bins allow. Returns what has no stored tallies to go on from."""
        self.sheets = sheets_for(self._config, fitted)
        self.from_reference.clear()
        earlier, self.state.sheets = self.state.sheets, {}
        empty = []
        for name, sheet in self.sheets.items():
            meaning = "" if sheet.source == "fresh" else self._codebook.meaning
            definition = repr(
                (sheet.definition, sheet.width, sheet.source, sheet.clock, sheet.depth, sheet.pace, meaning)
            )
            fingerprint = blake2b(definition.encode(), digest_size=16).digest()
            if name in earlier and earlier[name].fingerprint == fingerprint:
                state = earlier.pop(name)
            else:
                state = SheetState(
                    name, self._number(), self._number(), fingerprint, sheet.width, sheet.bins, [], now
                )
            views = self._slices[sheet.depth].view_names
            if added := tuple(position for position, view in enumerate(views) if view not in state.views):
                empty.append(Part(sheet, added))
            state.views = views
            self.state.sheets[name] = state
        present = dict.fromkeys(view for slices in self._slices.values() for view in slices.view_names)
        self.state.views = {view: self.state.views.get(view) or self._number() for view in present}
        for state in earlier.values():
            state.until = now
        kept = now - self._config.history
        self.state.retired = [
            state for state in (*self.state.retired, *earlier.values()) if state.until > kept
        ]
        return empty

    def whole(self, sheets: Iterable[Sheet] | None = None) -> list[Part]:
        sheets = self.sheets.values() if sheets is None else sheets
        return [Part(sheet, tuple(range(len(self._slices[sheet.depth].views)))) for sheet in sheets]

    def slices(self, sheet: str) -> SliceList:
        return self._slices[self.sheets[sheet].depth].listed

    def add(self, changes: Changes, parts: Sequence[Part]) -> None:
        live = {version.shelf for version in self._codebook.versions.live}
        for rows, cell, members in self._by_source(changes, parts):
            shelves = _by_shelf(rows, live)
            piles: dict[tuple[int, str, Pace], Piles] = {}
            for part, entries, targets in members:
                sheet = part.sheet
                floors = self.levels.floors(sheet.pace)
                for shelf, chosen in shelves.items():
                    if shelf != ALL_VERSIONS and not sheet.by_version:
                        continue
                    if (key := (shelf, sheet.clock, sheet.pace)) not in piles:
                        times = self._ticks(getattr(rows, sheet.clock)[chosen], floors)
                        piles[key] = Piles(times, cell[chosen], rows.sign[chosen])
                    theirs = Entries(*(None if array is None else array[chosen] for array in entries))
                    self._add(
                        sheet,
                        self.state.sheets[sheet.name].number,
                        shelf,
                        floors,
                        piles[key],
                        theirs,
                        targets,
                    )

    def add_to_reference(self, changes: Changes, parts: Sequence[Part]) -> None:
        for rows, cell, members in self._by_source(changes, parts):
            self.from_reference.clear()
            piles = Piles(np.zeros_like(cell), cell, rows.sign)
            for part, entries, targets in members:
                number = self.state.sheets[part.sheet.name].reference_number
                self._add(part.sheet, number, ALL_VERSIONS, {_REFERENCE: 0}, piles, entries, targets)

    def clear_reference(self, sheets: Iterable[Sheet]) -> None:
        self.from_reference.clear()
        for sheet in sheets:
            self.state.sheets[sheet.name].reference_number = self._number()

    def reference(self, sheet: str) -> Ints:
        """[slice, column]"""
        total = self._zeros(sheet)
        number = self.state.sheets[sheet].reference_number
        self._pages.add_up(Series(self._space, number, ALL_VERSIONS, _REFERENCE, total.shape[1]), 0, 1, total)
        return total.take(self.slices(sheet).rows, axis=0)

    def total(self, sheet: str, shelf: int, runs: Iterable[Run]) -> Ints:
        """[slice, column]"""
        total = self._zeros(sheet)
        for width, start, end in runs:
            first = max(start, self.state.earliest) // width
            self._pages.add_up(self._series(sheet, shelf, width), first, end // width, total)
        return total.take(self.slices(sheet).rows, axis=0)

    def buckets(self, sheet: str, shelf: int, run: Run) -> Ints:
        """[bucket, slice, column]"""
        counts = self._zeros(sheet, (run.end - run.start) // run.width)
        for offset, part in self._parts(sheet, shelf, [run]):
            counts[offset : offset + len(part), : part.shape[1]] = part
        return counts.take(self.slices(sheet).rows, axis=1)

    def spans(self, sheet: str, shelf: int, starts: Sequence[int], end: int) -> Ints:
        """[span, slice, column]: the sums from each start, latest first, up to `end`.

        Each start is on the edge of a bucket that findings keep that far back.
        """
        runs, cuts, members = span_runs(tuple(starts), end)
        sums = self._zeros(sheet, len(cuts))
        for offset, part in self._parts(sheet, shelf, runs):
            until = offset + len(part)
            touched = slice(bisect_right(cuts, offset) - 1, bisect_left(cuts, until))
            sums[touched, : part.shape[1]] += sums_of(members[touched, offset:until], part)
        sums = sums[::-1].take(self.slices(sheet).rows, axis=1)
        for shorter, longer in pairwise(sums):  # cumsum would stride across the rows, which is slow
            np.add(shorter, longer, out=longer)
        return sums

    def prune(self) -> None:
        if runs := self.levels.obsolete():
            self._pages.delete(self._space, runs)

    def _by_source(
        self, changes: Changes, parts: Sequence[Part]
    ) -> Iterator[tuple[Rows, Ints, Iterator[tuple[Part, Entries, Ints]]]]:
        for source in ("fresh", "predicted", "labelled"):
            rows: Rows = getattr(changes, source)
            members = [part for part in parts if part.sheet.source == source]
            if len(rows) and members:
                cells, cell = cells_of(rows.groups)
                targets = {depth: self._slices[depth].rows_of(cells) for depth in self._slices}
                yield (
                    rows,
                    cell,
                    (
                        (part, part.sheet.entries(rows), targets[part.sheet.depth][:, part.views])
                        for part in members
                    ),
                )

    def _ticks(self, times: Ints, floors: dict[int, int]) -> Ints:
        self.state.earliest = min(self.state.earliest, int(times.min()))
        self.state.latest = max(self.state.latest, int(times.max()) + 1)
        return ticks(times, floors)

    def _add(
        self,
        sheet: Sheet,
        number: int,
        shelf: int,
        floors: Mapping[int, int],
        piles: Piles,
        entries: Entries,
        targets: Ints,
    ) -> None:
        rows = len(self._slices[sheet.depth])
        if entries.columns is None:
            assert entries.amounts is not None
            for width, buckets, blocks in piles.blocks(entries.amounts, targets, rows, floors):
                self._pages.add_blocks(
                    Series(self._space, number, shelf, width, sheet.width), buckets, blocks
                )
            return
        pile, columns, amounts = piles.add_up(entries, sheet.width)
        times = piles.times[pile] * SECOND
        positions = (targets[piles.cells] * sheet.width)[pile] + columns[:, None]
        for width, floor in floors.items():
            first = int(np.searchsorted(times, floor))
            if first < len(times):
                series = Series(self._space, number, shelf, width, sheet.width)
                buckets = times[first:] // (width or 1)
                self._pages.add(series, rows, buckets, positions[first:], amounts[first:])

    def _parts(self, sheet: str, shelf: int, runs: Sequence[Run]) -> Iterator[tuple[int, Numbers]]:
        """As `Pages.parts`, for the runs end to end."""
        before = 0
        for width, start, end in runs:
            first, length = start // width, (end - start) // width
            for offset, part in self._pages.parts(self._series(sheet, shelf, width), first, first + length):
                yield before + offset, part
            before += length

    def _zeros(self, sheet: str, *shape: int) -> Ints:
        return np.zeros((*shape, self._rows(sheet), self.sheets[sheet].width), dtype=np.int64)

    def _series(self, sheet: str, shelf: int, width: int) -> Series:
        return Series(self._space, self.state.sheets[sheet].number, shelf, width, self.sheets[sheet].width)

    def _rows(self, sheet: str) -> int:
        return len(self._slices[self.sheets[sheet].depth])

    def _number(self) -> int:
        self.state.numbers += 1
        return self.state.numbers


def _by_shelf(rows: Rows, live: set[int]) -> dict[int, Ints | slice]:
    """The rows of all versions but shadows, and those of each version that has tallies of its own."""
    present = live.intersection(np.unique(rows.shelf).tolist() if live else ())
    masks = {ALL_VERSIONS: rows.served} | {shelf: rows.shelf == shelf for shelf in present}
    return {
        shelf: slice(None) if mask.all() else np.flatnonzero(mask)
        for shelf, mask in masks.items()
        if mask.any()
    }
