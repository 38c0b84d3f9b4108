"""On request, further distances from the reference, as scipy defines them. Missing values take no part.

Hellinger and total variation (0 to 1) and the two-sample chi-square statistic use PSI's bins.
Kolmogorov-Smirnov (0 to 1) and Wasserstein (in the column's unit) use the fine grid of a numeric column.
"""

from collections.abc import Iterator

import numpy as np

from monitor.arrays import Floats, Ints, ratio
from monitor.catalogue import Samples
from monitor.stats.drift import DRIFT, coarse, column_sheets
from monitor.stats.reading import Window
from monitor.stats.summaries import Grid


def _binned(current: Ints, reference: Ints) -> dict[str, Floats]:
    rows, reference_rows = (each.sum(axis=-1, keepdims=True).astype(float) for each in (current, reference))
    p, q = ratio(current, rows), ratio(reference, reference_rows)
    return {
        "hellinger": np.sqrt(((np.sqrt(p) - np.sqrt(q)) ** 2).sum(axis=-1) / 2),
        "total_variation": np.abs(p - q).sum(axis=-1) / 2,
        "chi_square": (rows * reference_rows * (p - q) ** 2 / np.maximum(current + reference, 1)).sum(
            axis=-1
        ),
    }


def _gridded(ours: Grid, theirs: Grid) -> dict[str, Floats]:
    apart = ours.below - theirs.below
    # The area between the two distribution functions, cell by cell.
    area = apart - (ours.shares * np.nan_to_num(ours.within) - theirs.shares * np.nan_to_num(theirs.within))
    return {"ks": np.abs(apart).max(axis=-1), "wasserstein": np.abs(area) @ np.diff(ours.edges)}


def samples(window: Window) -> Iterator[Samples]:
    wanted = window.config.drift.statistics
    for sheet in column_sheets(window) if wanted else ():
        found = _binned(coarse(window, sheet)[:, :-1], coarse(window.reference, sheet)[:, :-1])
        if (grid := f"grid:{sheet.column}") in window.sheets:
            found |= _gridded(Grid(window, grid), Grid(window.reference, grid))
        for name in found.keys() & wanted:
            yield window.samples(DRIFT, found[name], [{"column": str(sheet.column), "statistic": name}])
