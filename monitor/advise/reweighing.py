"""Training weights under which the label is independent of the group (Kamiran and Calders, 2012)."""

import gzip
from pathlib import Path

import numpy as np
import polars as pl

from monitor.advise.histograms import People
from monitor.arrays import Floats, ratio
from monitor.errors import UserError

COLUMN = "sample_weight"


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


def write_table(table: pl.DataFrame, path: Path) -> None:
    """In the format that the name says; CSV if it says none."""
    suffixes = {suffix.lower() for suffix in path.suffixes[-2:]}
    if ".parquet" in suffixes:
        table.write_parquet(path)
        return
    try:
        text = (table.write_ndjson() if suffixes & {".jsonl", ".ndjson"} else table.write_csv()).encode()
    except pl.exceptions.ComputeError:
        raise UserError(f"{path}: CSV cannot hold lists; write .jsonl or .parquet") from None
    path.write_bytes(gzip.compress(text) if ".gz" in suffixes else text)
