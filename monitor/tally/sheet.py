"""A sheet is one kind of tally: a table of slices by columns, kept per version and time bucket."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal, NamedTuple

import numpy as np

from monitor.arrays import Floats, Ints, Numbers
from monitor.ledger.records import Rows
from monitor.tally.basis import Basis
from monitor.tally.bins import SCORE, Bins

# What has been fitted on the reference, by column.
Fitted = Mapping[str, Bins | Basis]

# Real amounts are added up as whole multiples of 1 / UNIT, so that sums do not depend on their order.
UNIT = 1 << 16


def fixed(amounts: Floats) -> Ints:
    return np.rint(amounts * UNIT).astype(np.int64)


class Entries(NamedTuple):
    """What each row adds. `columns` and `amounts` are [row] or [row, k]; a column of -1 adds nothing.

    Without amounts each entry adds 1. Without columns, the amounts are [row, the sheet's width].
    """

    columns: Ints | None
    amounts: Numbers | None = None


def weighted(rows: Rows, columns: Ints, width: int) -> Entries:
    """For a sheet of twice the width: the weights, and then their squares."""
    return Entries(columns[:, None] + np.array([0, width]), fixed(rows.weight[:, None] ** [1, 2]))


class Pace(IntEnum):
    """How soon findings need a sheet. Its finest buckets follow from this and from the windows."""

    MINUTES = 0
    HOURS = 1
    DAYS = 2  # daily buckets only, which windows do not read


@dataclass(frozen=True)
class Sheet:
    name: str
    width: int
    entries: Callable[[Rows], Entries]
    source: Literal["fresh", "predicted", "labelled"]  # which of a batch's `Changes`
    clock: Literal["made", "known"] = "made"
    depth: Literal["population", "groups", "intersections"] = "intersections"
    pace: Pace = Pace.HOURS
    # Stored tallies are used only while this stays the same.
    definition: str = ""
    # The column whose span of a learnt reference it shares.
    fitted_on: str = SCORE
    # For a histogram that is watched for drift: the score, the prediction or a feature.
    column: str | None = None
    bins: Bins | None = None
    basis: Basis | None = None
    by_version: bool = True
