"""A raw column of any dtype to ids, words or numbers.

Each value's result depends on that value alone, whatever dtype its neighbours gave the column.
"""

import math
import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple
from unicodedata import normalize

import numpy as np
import polars as pl

from monitor.words import word

# Stands in a text column for a value that is there but is no scalar, such as a list.
UNUSABLE = "\x00unusable"
# How programs write "no value". "NA" is not among them: as a group it may be North America.
MISSING = frozenset({"", "nan", "null", "n/a", "#n/a", "<na>", "\\n"})
_MISSING_CLASS = MISSING | {"na"}
_MISSING_NUMBER = sorted(_MISSING_CLASS | {"none", "nat", "?", "-", "."})
_PLAIN_ID = r"^[A-Za-z_:/-]*[0-9][0-9A-Za-z_:/-]*$"
# An id that went through a float or a spreadsheet has lost digits: different people would share it.
_ROUNDED_ID = r"^-?[0-9](?:[.,][0-9]+)?[eE]\+[0-9]+$"
# A small code that went through a float, as NumPy saves it or with a decimal comma.
_FLOAT_CODE = re.compile(r"-?[0-9]+,00?|-?[0-9](?:[.,][0-9]+)?[eE]\+0[0-5]")


class Read(NamedTuple):
    values: pl.Series
    # Which of the nulls in `values` stand for something unusable. None if none does.
    bad: pl.Series | None = None


def as_ids(raw: pl.Series) -> Read:
    """
    >>> as_ids(pl.Series(["17.0", " 17", "007"])).values.to_list()
    ['17', '17', '007']
    """
    text = as_text(raw)
    if raw.dtype.is_integer() or _is_empty(raw) or text.str.contains(_PLAIN_ID).all():
        return Read(text)
    text = text.str.strip_chars().str.replace(r"^(-?[0-9]+)\.0*$", "${1}").str.replace(_ROUNDED_ID, UNUSABLE)
    return _without_unusable(text.set(text.str.to_lowercase().is_in(MISSING).fill_null(False), None))


def as_words(raw: pl.Series, missing: frozenset[str] = MISSING) -> Read:
    """
    >>> as_words(pl.Series([1.0, float("nan"), 2.5])).values.to_list()
    ['1', None, '2.5']
    """
    text = as_text(raw)
    if raw.dtype.is_integer() or raw.dtype == pl.Boolean or _is_empty(raw):
        return Read(text)
    changes: dict[str, str | None] = {}
    distinct = [value for value in text.unique().to_list() if value is not None]
    for value in distinct:
        spelt = word(value if value.isascii() else normalize("NFC", value).replace("\xa0", " "))
        if _FLOAT_CODE.fullmatch(spelt):
            spelt = word(float(spelt.replace(",", ".")))
        if spelt.casefold() in missing:
            changes[value] = None
        elif spelt != value:
            changes[value] = spelt
    if changes:
        text = text.replace(changes)
    return _without_unusable(text) if UNUSABLE in distinct else Read(text)


def as_numbers(raw: pl.Series, *, booleans: bool = True) -> Read:
    """
    >>> values, bad = as_numbers(pl.Series([" 1e3", "NaN", "inf", "lots"]))
    >>> values.to_list(), bad.to_list()
    ([1000.0, None, None, None], [False, False, True, True])
    """
    if raw.dtype.is_numeric() or raw.dtype == pl.Null or (booleans and raw.dtype == pl.Boolean):
        # By way of its shortest text, as in `widened`.
        narrow = raw.dtype.is_float() and raw.dtype != pl.Float64
        numbers = (
            raw if raw.dtype == pl.Float64 else (raw.cast(pl.String) if narrow else raw).cast(pl.Float64)
        )
        if _finite(numbers):
            return Read(numbers)
        bad = numbers.is_infinite().fill_null(False)
    else:
        text = as_text(raw)
        numbers = text.cast(pl.Float64, strict=False)
        if numbers.null_count() == text.null_count() and _finite(numbers):
            return Read(numbers)
        text = text.str.strip_chars().str.to_lowercase()
        text = text.replace({"true": "1", "false": "0"}) if booleans else text
        numbers = text.cast(pl.Float64, strict=False)
        bad = (~text.is_in(_MISSING_NUMBER) & ~numbers.is_finite().fill_null(False)).fill_null(False)
    return Read(numbers.set(~numbers.is_finite().fill_null(True), None), bad if bad.any() else None)


def as_text(raw: pl.Series) -> pl.Series:
    if raw.dtype == pl.String:
        return raw
    if raw.dtype.is_nested() or raw.dtype in (pl.Object, pl.Binary, pl.Duration):
        return pl.Series(raw.name, [text_of(value) for value in raw.to_list()], pl.String)
    text = raw.cast(pl.String)
    if raw.dtype.is_float():  # polars and Python disagree on when to write an exponent
        distinct = text.unique().drop_nulls()
        return text.replace(distinct, pl.Series([str(float(value)) for value in distinct], dtype=pl.String))
    return text


def text_of(value: object) -> str | None:
    """One Python value as text that reads as the value itself would."""
    match value:
        case None:
            return None
        case str():
            return value if value.isascii() else _without_surrogates(value)
        case bool():
            return word(value)
        case bytes():
            return _bytes_text(value)
        case dict() | list() | tuple():
            return UNUSABLE
        case int() if value.bit_length() > 10_000:  # Python refuses to print much longer ones
            return UNUSABLE
    return str(value)


def widened(value: float) -> float:
    """A 32-bit float as the number that was meant, so that 0.7 does not fall below a threshold of 0.7.

    >>> widened(0.699999988079071), widened(0.123456789012)
    (0.7, 0.123456789012)
    """
    if not abs(value) < 3e38:
        return value
    narrow = np.float32(value)
    return float(str(narrow)) if float(narrow) == value else value


def nulls(size: int, dtype: type[pl.DataType]) -> pl.Series:
    return pl.Series([None], dtype=dtype).new_from_index(0, size)


def _is_empty(raw: pl.Series) -> bool:
    return raw.null_count() == raw.len()


def _finite(numbers: pl.Series) -> bool:
    return math.isfinite(numbers.sum())  # one quick pass; an overflow only costs the slower way


def _without_surrogates(text: str) -> str:
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _bytes_text(value: bytes) -> str:
    """Binary ids, such as a packed UUID or integer, stay distinct in hexadecimal."""
    text = value.decode(errors="surrogateescape")
    return text if text.isprintable() else value.hex()


def _without_unusable(text: pl.Series) -> Read:
    bad = text.eq_missing(UNUSABLE)
    return Read(text.set(bad, None), bad) if bad.any() else Read(text)


READERS: dict[str, Callable[[pl.Series], Read]] = {
    "id": as_ids,
    "word": as_words,
    "class": partial(as_words, missing=_MISSING_CLASS),
    "number": as_numbers,
    "amount": partial(as_numbers, booleans=False),
}
