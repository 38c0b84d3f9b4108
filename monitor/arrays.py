"""Array types, and the few array operations that several stages need."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Numbers = NDArray[Any]
Key = TypeVar("Key")


def add_counts(total: dict[Key, int], more: Mapping[Key, int]) -> None:
    for key, count in more.items():
        total[key] = total.get(key, 0) + count


def ratio(top: ArrayLike, bottom: ArrayLike) -> Floats:
    """top / bottom, and NaN where the bottom is not positive: undefined is not zero."""
    below = np.asarray(bottom, dtype=float)
    return np.asarray(np.asarray(top) / np.where(below > 0, below, np.nan))


def run_starts(*columns: Numbers) -> Mask:
    """Marks each row that differs from the one before it in any column."""
    starts = np.zeros(len(columns[0]), dtype=bool)
    starts[:1] = True
    for column in columns:
        starts[1:] |= column[1:] != column[:-1]
    return starts


def ranges(starts: Ints, lengths: Ints) -> Ints:
    """The ranges [start, start + length), end to end."""
    return np.repeat(starts - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())


def recode(words: pl.Series, code: Callable[[str], float], missing: float = np.nan) -> Floats:
    """Apply `code` once to each distinct word, in order of appearance."""
    distinct = words.drop_nulls().unique(maintain_order=True)
    if distinct.is_empty():
        return np.full(len(words), missing, dtype=float)
    codes = pl.Series([code(word) for word in distinct], dtype=pl.Float64)
    return words.replace_strict(distinct, codes, default=missing, return_dtype=pl.Float64).to_numpy()
