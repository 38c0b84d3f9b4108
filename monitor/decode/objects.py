"""Python objects, as parsers give them, to a raw table."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from types import NoneType
from typing import Any

import polars as pl

from monitor.decode.layout import Column, fields_of, fields_read_as
from monitor.decode.values import nulls, text_of

_DTYPES: dict[type, type[pl.DataType]] = {str: pl.String, float: pl.Float64, int: pl.Int64, bool: pl.Boolean}

# Gives each object's value under one key.
Lookup = Callable[[str], list[Any]]


def lookup_in(objects: Sequence[Any]) -> Lookup:
    def lookup(key: str) -> list[Any]:
        if not (key.isascii() and key.isdecimal()):
            return [item.get(key) if type(item) is dict else None for item in objects]
        return [_numbered(item, key) for item in objects]

    return lookup


def find_field(lookup: Lookup, field: str) -> list[Any]:
    """Each object's field: by its name, or else by a dotted path.

    >>> find_field(lookup_in([{"a.0": 1}, {"a": [2]}, {"a": 3}]), "a.0")
    [1, 2, None]
    """
    named = lookup(field)
    head, _, rest = field.partition(".")
    if not rest:
        return named
    inner = find_field(lookup_in(lookup(head)), rest)
    if named.count(None) == len(named):
        return inner
    return [deep if value is None else value for value, deep in zip(named, inner, strict=True)]


def table_of(lookup: Lookup, columns: list[Column]) -> pl.DataFrame:
    numeric = fields_read_as(columns, "number")
    return pl.DataFrame(
        {
            field: (numbers_of if field in numeric else series_of)(find_field(lookup, field))
            for field in fields_of(columns)
        }
    )


def series_of(values: list[Any]) -> pl.Series:
    """Values of one type keep it. A mixture becomes text, which loses nothing."""
    if values and type(values[0]) is str:
        with suppress(OverflowError, TypeError, ValueError):  # polars checks the rest sooner than we can
            return pl.Series(values, dtype=pl.String)
    types = set(map(type, values)) - {NoneType}
    if not types:
        return nulls(len(values), pl.Null)
    if len(types) == 1 and (dtype := _DTYPES.get(types.pop())):
        try:
            return pl.Series(values, dtype=dtype)
        except (OverflowError, TypeError, UnicodeError):
            pass  # a very long integer, or a lone surrogate
    return pl.Series([text_of(value) for value in values], dtype=pl.String)


def numbers_of(values: list[Any]) -> pl.Series:
    """Quicker than `series_of`, where 1, 1.0 and true need not be told apart."""
    try:
        return pl.Series(values, dtype=pl.Float64) if _plain(values) else series_of(values)
    except (OverflowError, TypeError, ValueError):
        return pl.Series([text_of(value) for value in values], dtype=pl.String)


def _plain(values: list[Any]) -> bool:
    """Polars picks its constructor by the first value, and would build lists from a list."""
    return type(next((value for value in values if value is not None), 0)) in (int, float)


def _numbered(item: object, key: str) -> object:
    if isinstance(item, list):
        return item[int(key)] if int(key) < len(item) else None
    return item.get(key) if isinstance(item, dict) else None
