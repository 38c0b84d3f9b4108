"""The population, each group and each intersection, and the row of a tally that each one has."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from monitor.arrays import Ints
from monitor.ledger.attributes import Attribute
from monitor.words import OVERFLOW

# A slice as it is stored: (attribute identity, group) pairs, sorted. Its position is its row.
SliceKey = tuple[tuple[str, str], ...]


@dataclass(frozen=True, order=True)
class Slice:
    """Attribute names and groups, in config order. Both are empty for the whole population."""

    attributes: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()

    @property
    def attribute(self) -> str:
        return ",".join(self.attributes) or "all"

    @property
    def group(self) -> str:
        if len(self.groups) < 2:
            return self.groups[0] if self.groups else "all"
        # Or ("a,b", "c") and ("a", "b,c") would be one series.
        return ",".join(group.replace("\\", "\\\\").replace(",", "\\,") for group in self.groups)

    def __str__(self) -> str:
        pairs = zip(self.attributes, self.groups, strict=True)
        return " and ".join(f"{attribute}={group}" for attribute, group in pairs) or "the whole population"

    def contains(self, other: "Slice") -> bool:
        return self._pairs.items() <= other._pairs.items()

    def overlaps(self, other: "Slice") -> bool:
        return all(other._pairs.get(attribute, group) == group for attribute, group in self._pairs.items())

    @cached_property
    def _pairs(self) -> dict[str, str]:
        return dict(zip(self.attributes, self.groups, strict=True))


class SliceList:
    """The slices of the present config in a fixed order, the population first."""

    def __init__(self, rows: Mapping[Slice, int]) -> None:
        self.slices = sorted(rows, key=lambda each: (len(each.attributes), each))
        self.rows = np.array([rows[each] for each in self.slices])
        self.position = {each: position for position, each in enumerate(self.slices)}
        self.labels = [{"attribute": each.attribute, "group": each.group} for each in self.slices]
        self.depth = np.array([len(each.attributes) for each in self.slices])
        members: dict[str, list[int]] = {}
        for position, each in enumerate(self.slices[1:], 1):
            members.setdefault(each.attribute, []).append(position)
        # Positions by attribute or intersection of attributes; each list splits the population.
        self.partitions = {attribute: np.array(positions) for attribute, positions in members.items()}
        self._baselines: tuple[Mapping[str, str], Ints] | None = None

    def __len__(self) -> int:
        return len(self.slices)

    def baselines(self, chosen: Mapping[str, str]) -> Ints:
        """Each slice's baseline's position; -1 for the population, a baseline, or where there is none."""
        if self._baselines is None or self._baselines[0] != chosen:
            found = []
            for each in self.slices:
                baseline = Slice(each.attributes, tuple(chosen.get(name, "") for name in each.attributes))
                found.append(-1 if baseline == each else self.position.get(baseline, -1))
            self._baselines = dict(chosen), np.array(found)
        return self._baselines[1]


class Slices:
    """Gives rows to the slices of up to `depth` attributes. A row, once given, is never reused."""

    def __init__(
        self, keys: list[SliceKey], dropped: set[int], attributes: list[Attribute], depth: int, limit: int
    ) -> None:
        """`dropped` are the rows of slices that some config lacked. One that returns is tallied afresh."""
        self._keys = keys
        self._attributes = attributes
        self._limit = limit
        self.views = [
            view for size in range(depth + 1) for view in combinations(range(len(attributes)), size)
        ]
        dropped.update(row for row, key in enumerate(keys) if self._slice(key) is None)
        self._rows: dict[SliceKey, int] = {}
        for row, key in enumerate(keys):
            if row not in dropped:
                self._rows.setdefault(key, row)
        self._cells: dict[tuple[int, ...], list[int]] = {}
        self._intersections = sum(len(key) > 1 for key in self._rows)
        self._listed: tuple[int, SliceList] | None = None
        self._row(())

    def __len__(self) -> int:
        return len(self._keys)

    @property
    def view_names(self) -> list[str]:
        """What each view is across config changes."""
        return [repr(sorted(self._attributes[position].identity for position in view)) for view in self.views]

    @property
    def listed(self) -> SliceList:
        if self._listed is None or self._listed[0] != len(self):
            slices = {each: row for key, row in self._rows.items() if (each := self._slice(key)) is not None}
            self._listed = len(self), SliceList(slices)
        return self._listed[1]

    def rows_of(self, cells: Ints) -> Ints:
        """[cell, view]: the rows that each combination of groups adds to."""
        if len(self._cells) > 100_000:
            self._cells.clear()
        return np.array([self._cells.get(cell) or self._admit(cell) for cell in map(tuple, cells.tolist())])

    def _admit(self, cell: tuple[int, ...]) -> list[int]:
        pairs = [
            (each.identity, each.groups[code]) for each, code in zip(self._attributes, cell, strict=True)
        ]
        rows = self._cells[cell] = [self._row(tuple(sorted(pairs[i] for i in view))) for view in self.views]
        return rows

    def _row(self, key: SliceKey) -> int:
        if key not in self._rows and len(key) > 1:
            if self._intersections >= self._limit:
                key = tuple((identity, OVERFLOW) for identity, _ in key)
            self._intersections += key not in self._rows
        if key not in self._rows:
            self._rows[key] = len(self._keys)
            self._keys.append(key)
        return self._rows[key]

    def _slice(self, key: SliceKey) -> Slice | None:
        """None if the slice belongs to an earlier config."""
        groups = dict(key)
        present = [each for each in self._attributes if each.identity in groups]
        if len(present) < len(key) or len(key) > len(self.views[-1]):
            return None
        return Slice(tuple(each.name for each in present), tuple(groups[each.identity] for each in present))
