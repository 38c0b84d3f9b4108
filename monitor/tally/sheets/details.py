"""On request: each numeric column on a fine grid with its exact moments, and a sketch of distinct values."""

from collections.abc import Iterator
from functools import partial
from zlib import crc32

import numpy as np
import polars as pl

from monitor.arrays import Floats, recode
from monitor.config.model import ModelConfig
from monitor.ledger.records import Rows
from monitor.tally.bins import SCORE, Bins, NumericBins, values_of
from monitor.tally.sheet import Entries, Fitted, Sheet, fixed
from monitor.tally.sums import DIGITS, exact
from monitor.words import folded

# Edges in units of the reference's spread, from its median: 2% apart up to 70 units, and then 28%.
_HALF = np.sinh(np.concatenate([np.arange(0.01, 5, 0.02), np.arange(5, 23, 0.25)]))
GRID = np.concatenate([-_HALF[::-1], _HALF])
CELLS = len(GRID) - 1
REGISTERS, RANKS = 256, 24


def edges_of(bins: NumericBins) -> Floats:
    centre, spread = float(np.median(bins.deciles)), (bins.deciles[-1] - bins.deciles[0]) / 2.56
    if spread <= 1e-9 * abs(centre) + 1e-300:  # nearly every value is the same
        spread = max((bins.edges[-1] - bins.edges[0]) / 10, 1e-3 * abs(centre)) + 1e-9
    return np.asarray(centre + spread * GRID)


def sheets(config: ModelConfig, fitted: Fitted) -> Iterator[Sheet]:
    gridded = config.drift.summaries or {"ks", "wasserstein"} & {*config.drift.statistics}
    for name in (SCORE, *config.features):
        bins = fitted.get(name)
        make = partial(Sheet, source="predicted" if name == SCORE else "fresh", fitted_on=name)
        if gridded and isinstance(bins, NumericBins) and bins.edges:
            entries, width = partial(_grid, name, edges_of(bins)), 2 * (CELLS + DIGITS)
            yield make(f"grid:{name}", width, entries, depth="groups", definition=repr(bins), bins=bins)
        if config.drift.summaries and isinstance(bins, Bins):
            yield make(f"distinct:{name}", REGISTERS * RANKS, partial(_sketch, name), depth="population")


def _grid(name: str, edges: Floats, rows: Rows) -> Entries:
    """Each cell's count; the sum of where in the cell its values lie; and two moments about the centre."""
    values = np.asarray(values_of(rows, name), dtype=float)
    cell = np.clip(np.searchsorted(edges, values, side="right") - 1, 0, CELLS - 1)
    within = np.clip(np.nan_to_num((values - edges[cell]) / np.diff(edges)[cell]), 0, 1)
    offset = values - edges[CELLS // 2]
    moments = exact(offset, offset**2)
    assert moments.columns is not None
    assert moments.amounts is not None
    columns = np.column_stack([cell, CELLS + cell, 2 * CELLS + moments.columns.reshape(len(rows), -1)])
    amounts = np.column_stack([np.ones_like(cell), fixed(within), moments.amounts.reshape(len(rows), -1)])
    return Entries(np.where(np.isnan(values)[:, None], -1, columns), amounts)


def _sketch(name: str, rows: Rows) -> Entries:
    """Counts by register and rank of a hash, as in probabilistic counting. Buckets can be summed."""
    values = values_of(rows, name)
    if isinstance(values, pl.Series) and values.dtype == pl.String:
        values = recode(values, lambda word: crc32(folded(word).encode()))
    numbers = np.asarray(values, dtype=float) + 0.0  # which turns -0.0 into 0.0
    hashes = numbers.view(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):  # SplitMix64
        hashes = (hashes ^ (hashes >> np.uint64(shift))) * np.uint64(factor)
    rank = np.minimum(32 - np.frexp((hashes >> np.uint64(32)).astype(float))[1], RANKS - 1)
    return Entries(np.where(np.isnan(numbers), -1, (hashes % REGISTERS).astype(np.int64) * RANKS + rank))
