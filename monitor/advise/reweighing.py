"""Training weights under which the label is independent of the group (Kamiran and Calders, 2012)."""

import gzip
from pathlib import Path

import numpy as np
import polars as pl

from monitor.advise.histograms import People
from monitor.arrays import Floats, ratio
from monitor.errors import UserError

COLUMN = "sample_weight"
# What a spreadsheet would run. A signed number it only reads.
_FORMULA = r"^\s*[=+@-]\s*\S"
_NUMBER = r"^\s*[+-](?:[\d.,]+(?:[eE][+-]?\d+)?%?|(?i:inf|infinity))\s*$"


def factors(totals: Floats) -> Floats:
    """P(group) P(label) / P(group, label), as [group, label].

    >>> factors(np.array([[30, 10], [20, 40]])).round(2).tolist()
    [[0.67, 2.0], [1.5, 0.75]]
    """
    return ratio(np.outer(totals.sum(axis=1), totals.sum(axis=0)) / totals.sum(), totals)


def totals_of(people: People) -> Floats:
    totals = np.zeros((len(people.groups), 2))
    np.add.at(totals, (people.group, people.label), people.weight)
    return totals


def with_weights(table: pl.DataFrame, people: People) -> pl.DataFrame:
    """Every row stays. One without a usable label gets no weight."""
    if COLUMN in table.columns:
        raise UserError(f"the file has a column `{COLUMN}` already; rename it")
    weights = np.full(table.height, np.nan)
    weights[people.row] = (
        people.weight * np.nan_to_num(factors(totals_of(people)))[people.group, people.label]
    )
    return table.with_columns(pl.Series(COLUMN, weights, nan_to_null=True))


def write_table(table: pl.DataFrame, path: Path) -> int:
    """In the format that the name says; CSV if it says none. Returns how many cells had to be quoted."""
    suffixes = {suffix.lower() for suffix in path.suffixes[-2:]}
    if ".parquet" in suffixes:
        table.write_parquet(path)
        return 0
    if suffixes & {".jsonl", ".ndjson"}:
        text, quoted = table.write_ndjson(), 0
    elif any(dtype.is_nested() or dtype == pl.Binary for dtype in table.dtypes):
        raise UserError(f"{path}: CSV cannot hold lists or bytes; write .parquet")
    else:
        text, quoted = _csv(table)
    path.write_bytes(gzip.compress(text.encode()) if ".gz" in suffixes else text.encode())
    return quoted


def _csv(table: pl.DataFrame) -> tuple[str, int]:
    """An apostrophe goes before text that a spreadsheet would take for a formula."""
    quoted = 0

    def inert(cells: pl.Series) -> pl.Series:
        nonlocal quoted
        if cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
            return cells
        cells = cells.cast(pl.String)
        risky = (cells.str.contains(_FORMULA) & ~cells.str.contains(_NUMBER)).fill_null(False)
        quoted += int(risky.sum())
        return ("'" + cells).zip_with(risky, cells).alias(cells.name)

    header = pl.DataFrame([inert(pl.Series(name, [name])) for name in table.columns])
    body = pl.DataFrame([inert(column) for column in table])
    return header.write_csv(include_header=False) + body.write_csv(include_header=False), quoted
