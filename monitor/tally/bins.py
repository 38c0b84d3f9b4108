"""Bins, frozen on the reference so that no later value can move them."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import msgspec
import numpy as np
import polars as pl

from monitor.arrays import Floats, Numbers, recode
from monitor.decode.events import FEATURE
from monitor.ledger.records import Rows
from monitor.words import OVERFLOW, folded

SCORE = "score"
# The reference's finer bins for the score, beside the ones that it has as a column.
FINE_SCORE = "score:fine"
_TAILS = np.array([1e-4, 3e-4, 1e-3, 2e-3, 4e-3])
_FINE_LEVELS = np.concatenate([_TAILS, np.linspace(0, 1, 121), 1 - _TAILS])


class NumericBins(msgspec.Struct, tag="numeric", dict=True):
    """Below the reference's range, about 20 quantile bins, above the range, and missing."""

    edges: list[float]
    # The subset of edges that PSI uses: deciles, with open ends.
    deciles: list[float]

    @property
    def width(self) -> int:
        return len(self.edges) + 2

    @cached_property
    def coarse_starts(self) -> list[int]:
        """The first bin of each PSI bin. The last of them is `missing`."""
        return [0, *(self.edges.index(edge) + 1 for edge in self.deciles), self.width - 1]

    @cached_property
    def coarse_names(self) -> list[str]:
        return [*(f"{bin + 1:02d} {self.describe(bin)}" for bin in range(len(self.deciles) + 1)), "missing"]

    def describe(self, coarse_bin: int) -> str:
        """
        >>> [fit_numeric(np.ones(9)).describe(bin) for bin in range(3)]
        ['below 1', 'exactly 1', 'above 1']
        """
        low, high = [-np.inf, *self.deciles, np.inf][coarse_bin : coarse_bin + 2]
        if np.nextafter(low, np.inf) == high:
            return f"exactly {_short(low)}"
        if low == -np.inf:
            return "anything" if high == np.inf else f"below {_short(high)}"
        if high == np.inf:
            return f"above {_short(low)}"
        return f"between {_short(low)} and {_short(high)}"

    @property
    def unseen(self) -> list[int]:
        """The bins of values that the reference did not have."""
        return sorted({0, self.width - 2})

    def assign(self, values: pl.Series | Floats) -> Numbers:
        numbers = np.asarray(values, dtype=float)
        # Comparing with every edge has no branches to mispredict, and so beats a binary search.
        passed = (numbers >= np.array(self.edges)[:, None]).view(np.uint8)
        found: Numbers = passed.sum(axis=0, dtype=np.min_scalar_type(self.width)).astype(np.int32)
        found[np.isnan(numbers)] = self.width - 1
        return found


class CategoryBins(msgspec.Struct, tag="categorical"):
    """The reference's categories, commonest first, then unseen and missing."""

    categories: list[str]

    @property
    def width(self) -> int:
        return len(self.categories) + 2

    @property
    def coarse_starts(self) -> list[int]:
        return list(range(self.width))

    @property
    def coarse_names(self) -> list[str]:
        return [*self.categories, "(unseen)", "(missing)"]

    def describe(self, coarse_bin: int) -> str:
        return self.coarse_names[coarse_bin]

    @property
    def unseen(self) -> list[int]:
        return [self.width - 2]

    def assign(self, values: pl.Series | Floats) -> Numbers:
        assert isinstance(values, pl.Series)
        known = {folded(category): position for position, category in enumerate(self.categories)}
        # Where the reference had too many categories to list, an unlisted one need not be new.
        unlisted = known.get(OVERFLOW, self.width - 2)
        return recode(values, lambda word: known.get(folded(word), unlisted), self.width - 1).astype(np.int32)


Bins = NumericBins | CategoryBins


def values_of(rows: Rows, column: str) -> pl.Series | Floats:
    """The score, or a feature."""
    if column in (SCORE, FINE_SCORE):
        return rows.score
    found = FEATURE + column in rows.features.columns
    return rows.features[FEATURE + column] if found else pl.repeat(None, len(rows), eager=True)


def binned(rows: Rows, column: str, bins: Bins) -> Numbers:
    """Each row's bin. Several sheets want it, so it is remembered."""
    if column not in rows.binned or rows.binned[column][0] != bins:
        values = values_of(rows, column)
        absent = isinstance(values, pl.Series) and values.dtype == pl.Null
        rows.binned[column] = bins, np.full(len(rows), bins.width - 1) if absent else bins.assign(values)
    return rows.binned[column][1]


def fit_numeric(values: Floats, levels: Floats | None = None) -> NumericBins:
    """A value that many rows share gets a bin to itself, so a constant that changes is drift."""
    values = np.sort(values[~np.isnan(values)])
    if not len(values):
        return NumericBins([], [])
    deciles = _cuts(values, np.linspace(0.1, 0.9, 9), heavy=0.1)
    finer = _cuts(values, np.linspace(0, 1, 21) if levels is None else levels, heavy=0.05)
    edges = {
        *deciles,
        *(edge for edge in finer if edge < values[-1]),
        values[0],
        np.nextafter(values[-1], np.inf),
    }
    return NumericBins(sorted(map(float, edges)), deciles)


def fit_scores(scores: Floats) -> NumericBins:
    """Over 100 bins, finer in the tails, where rare positives are."""
    return fit_numeric(scores, _FINE_LEVELS)


def with_edges(bins: NumericBins, edges: Sequence[float]) -> NumericBins:
    return NumericBins(sorted({*bins.edges, *edges}), bins.deciles)


def fit_categories(values: pl.Series, limit: int) -> CategoryBins:
    counts: Counter[str] = Counter()
    spelling: dict[str, str] = {}
    for word, count in values.drop_nulls().alias("word").value_counts().sort("word").iter_rows():
        counts[spelling.setdefault(folded(word), word)] += count
    listed = [word for word, _ in counts.most_common(limit)]
    return CategoryBins([*listed, OVERFLOW] if len(counts) > limit and OVERFLOW not in listed else listed)


def _short(number: float) -> str:
    return f"{float(f'{number:.4g}') if abs(number) > 1e-300 else 0:.12g}"


def _cuts(ordered: Floats, levels: Floats, heavy: float) -> list[float]:
    cuts = np.unique(np.quantile(ordered, levels))
    ties = np.searchsorted(ordered, cuts, side="right") - np.searchsorted(ordered, cuts)
    shared = cuts[(ties >= heavy * len(ordered)) & (ties > 1)]
    return sorted({*cuts.tolist(), *np.nextafter(shared, np.inf).tolist()})
