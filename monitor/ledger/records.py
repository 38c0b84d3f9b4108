"""The stored form of an event, and the joined form in which the tallies receive it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from monitor.arrays import Floats, Ints, Mask, Numbers
from monitor.config.model import MAX_ATTRIBUTES

PREDICTION = 0
FOLLOW_UP = 1  # a label, a final decision or late attributes
TWIN = 2  # a counterfactual, filed under the id of its original
SHADOW = 1 << 31

# Part of the state's format. NaN means that the event did not say.
RECORD = np.dtype(
    [
        ("kind", "u1"),
        ("timed", "?"),
        ("epoch", "<u2"),  # of the codebook that wrote it
        ("time", "<i8"),
        ("arrived", "<i8"),
        ("score", "<f8"),
        ("value", "<f4"),  # the class predicted, or the label
        ("version", "<u4"),  # a checksum of its name
        ("shelf", "<u4"),  # where that version's tallies are; 0 if it has none; plus SHADOW for a shadow
        ("entity", "<u2"),
        ("final", "<f4"),
        ("weight", "<f4"),
        ("attributes", "<f4", (MAX_ATTRIBUTES,)),
    ]
)
Records = NDArray[np.void]

_BLANK = np.array([(0, False, 0, 0, 0, np.nan, np.nan, 0, 0, 0, np.nan, np.nan, np.nan)], dtype=RECORD)


def blank_records(count: int) -> Records:
    return np.repeat(_BLANK, count)


def concat_records(*parts: Records) -> Records:
    """As np.concatenate, which copies structured arrays one field at a time."""
    if len(parts) == 1:
        return parts[0]
    return np.concatenate([part.view(np.uint8) for part in (_BLANK[:0], *parts)]).view(RECORD)


@dataclass(frozen=True)
class Rows:
    """Predictions with all that is known of them, as columns."""

    sign: Ints  # 1 adds the row, -1 takes it back
    made: Ints  # the prediction's time
    shelf: Ints
    groups: Ints  # [row, attribute], positions in the codebook's lists of groups
    score: Floats
    decision: Floats
    entity: Ints
    final: Floats  # the decision after review
    twins: Ints
    flips: Ints  # twins that got another decision
    label: Floats
    known: Ints  # when the label became known
    assumed: Mask  # the label is the configured default
    weight: Floats
    due: Ints  # when this change came about; a look before then must not see it
    features: pl.DataFrame = field(default_factory=pl.DataFrame)
    binned: dict[str, tuple[object, Ints]] = field(default_factory=dict, init=False, compare=False)

    def __len__(self) -> int:
        return len(self.sign)

    def take(self, positions: Ints) -> Self:
        features = self.features[positions] if self.features.width else self.features
        columns = {name: getattr(self, name).take(positions, axis=0) for name in _COLUMNS}
        return type(self)(**columns, features=features)

    def where(self, mask: Mask) -> Self:
        return self if mask.all() else self.take(np.flatnonzero(mask))

    def taken_back(self) -> Self:
        return replace(self, sign=-self.sign)

    @classmethod
    def together(cls, parts: Sequence[Self]) -> Self:
        """Features are kept only if all have them."""
        if len(filled := [rows for rows in parts if len(rows)]) < 2:
            return (filled or parts)[0]
        columns = {name: np.concatenate([getattr(rows, name) for rows in filled]) for name in _COLUMNS}
        frames = [rows.features for rows in filled]
        return cls(
            **columns, features=pl.concat(frames) if all(it.width for it in frames) else pl.DataFrame()
        )

    def differs(self, other: Self, *names: str) -> Mask:
        changed = np.zeros(len(self), dtype=bool)
        for name in names:
            ours: Numbers = getattr(self, name)
            theirs: Numbers = getattr(other, name)
            unequal = (ours != theirs) & ((ours == ours) | (theirs == theirs))
            changed |= unequal.any(axis=1) if unequal.ndim > 1 else unequal
        return changed

    @property
    def served(self) -> Mask:
        """Not made by a shadow version."""
        return self.shelf < SHADOW

    @property
    def labelled(self) -> Mask:
        return ~np.isnan(self.label)


_COLUMNS = [column.name for column in fields(Rows) if column.name not in ("features", "binned")]


@dataclass(frozen=True)
class Changes:
    """What a batch changes, by the source that a sheet can choose to be fed from."""

    fresh: Rows  # predictions seen for the first time; only these have features
    predicted: Rows  # those too, and corrections to anything but labels
    labelled: Rows  # predictions that gained a label, lost one, or had it corrected

    @classmethod
    def adding(cls, rows: Rows) -> Self:
        rows = replace(rows, due=rows.made)
        return cls(rows, rows, replace(rows, due=rows.known, features=pl.DataFrame()).where(rows.labelled))

    @classmethod
    def together(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(Rows.together, zip(*parts, strict=True)))

    def __iter__(self) -> Iterator[Rows]:
        return iter((self.fresh, self.predicted, self.labelled))

    def each(self, change: Callable[[Rows], Rows]) -> Self:
        return type(self)(*map(change, self))

    def where(self, test: Callable[[Rows], Mask]) -> Self:
        return self.each(lambda rows: rows.where(test(rows)))

    def made_between(self, start: int, end: int) -> Self:
        return self.where(lambda rows: (rows.made >= start) & (rows.made < end) & rows.served)
