"""What a section is made of. Blocks hold plain numbers: they are the JSON, and the templates draw them.

NaN means undefined or withheld, and is null in JSON.
"""

from math import nan
from typing import Any, Literal

from msgspec import Struct

# `points` is a difference of shares, and `change` one of amounts, which may have any size. A `small` number
# has more decimals. A `time` is in milliseconds.
Unit = Literal["text", "count", "share", "points", "number", "small", "amount", "change", "seconds", "time"]


class Estimate(Struct):
    """A value with its 95% interval."""

    value: float
    lower: float = nan
    upper: float = nan


class Column(Struct):
    key: str
    title: str
    unit: Unit = "text"


class Block(Struct, kw_only=True, tag_field="block", tag=str.lower):
    title: str
    note: str = ""
    finding: bool = False  # an open finding is about this
    folded: bool = False  # shown on request
    doubted: bool = False  # its assumption is known to fail
    left_out: int = 0  # rows that did not fit


class Table(Block):
    """A row has a value or an `Estimate` for each column's key. The first column names the row."""

    columns: list[Column]
    rows: list[dict[str, Any]]

    def is_narrow(self) -> bool:
        """Whether it fits half a page, or a phone, as it is."""
        return len(self.columns) <= 4 and all(column.unit != "text" for column in self.columns[1:])

    def cells(self) -> list[list[Any]]:
        """By column."""
        return [[row.get(column.key) for row in self.rows] for column in self.columns]


class Tile(Struct):
    title: str
    value: float
    unit: Unit = "count"


class Tiles(Block):
    tiles: list[Tile]


class GapRow(Struct):
    attribute: str
    group: str
    name: str
    baseline: bool
    rate: float
    gap: Estimate
    tolerance: tuple[float, float]
    detectable: float
    finding: bool


class Gaps(Block):
    """Each group's distance from its baseline in one rate."""

    rate: str
    unit: Unit
    rows: list[GapRow]


class Bars(Block):
    """A distribution beside the reference's."""

    bins: list[str]
    current: list[float]
    reference: list[float]
    ordered: bool


class Curve(Block):
    x: list[float]
    y: list[Estimate]
    unit: Unit
    x_unit: Unit = "time"
    # At each x, the range that is within tolerance.
    tolerance: list[tuple[float, float]] = []
    # Ranges of x during which a finding was open.
    marked: list[tuple[float, float]] = []
    # Draws y = x.
    diagonal: bool = False


class Section(Struct):
    id: str
    title: str
    intro: str
    blocks: list[Block]
    warning: str = ""
