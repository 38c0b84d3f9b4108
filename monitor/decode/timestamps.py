"""A raw column to milliseconds since 1970: ISO 8601, or epoch seconds to nanoseconds."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np
import polars as pl

from monitor.decode.values import MISSING, as_text, nulls
from monitor.times import END_OF_TIME

DAY_OR_MONTH_FIRST = r"^\s*([0-9]{1,2})[-/.]([0-9]{1,2})[-/.]([0-9]{4}|[0-9]{2})\b"

# Polars reads the common spellings; what is left goes through Python, once per distinct value.
_COMMON = (
    "%Y-%m-%dT%H:%M:%S%.fZ",
    "%Y-%m-%dT%H:%M:%S%.f%:z",
    "%Y-%m-%d %H:%M:%S%.f",
    "%Y-%m-%dT%H:%M:%S%.f",
    "%Y-%m-%d %H:%M:%S%.f%#z",
    "%Y-%m-%d",
)
_FIXED_WIDTH = re.compile(r"\d{4}-\d\d-\d\d(?:([T ])\d\d:\d\d:\d\d(?:\.(\d{3}|\d{6}|\d{9}))?(Z?))?")
_ZONE_NAME = re.compile(r" ?(?:UTC|GMT)$|\[[\w/+-]+\]$")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Times(NamedTuple):
    values: pl.Series  # Int64, not yet checked for range
    bad: pl.Series | None = None
    ambiguous: pl.Series | None = None  # a subset of `bad`


def as_times(raw: pl.Series) -> Times:
    """
    >>> as_times(pl.Series(["1970-01-02T01:00+01:00", "86400", "01-09-2018"])).values.to_list()
    [86400000, 86400000, None]
    """
    if raw.dtype in (pl.Datetime, pl.Date):
        return Times(raw.dt.epoch("ms"))
    if raw.dtype.is_numeric() or raw.dtype == pl.Null:
        return Times(_from_epoch(raw.cast(pl.Float64)))
    text = as_text(raw)
    times = nulls(text.len(), pl.Int64)
    rest, places = text, pl.int_range(text.len(), eager=True)
    for read in (*_likeliest(text), *_COMMON, _from_number, _from_rare):
        if isinstance(read, str):
            found = rest.str.to_datetime(read, time_unit="ms", strict=False, cache=False).to_physical()
            if (found.min() or 0) < 0:  # type: ignore[operator]
                found = found.set((found < 0).fill_null(False), None)  # "01-09-18" is not the year 1
        else:
            found = read(rest)
        if found.null_count() < found.len():
            times = found if rest is text else times.scatter(places, found)
        if found.null_count() == rest.null_count():
            return Times(times)
        if found.null_count() < found.len():
            unread = found.is_null() & rest.is_not_null()
            rest, places = rest.filter(unread), places.filter(unread)
    blank = text.str.strip_chars().str.to_lowercase().is_in([*MISSING, "na", "nat"])
    bad = times.is_null() & ~blank.fill_null(True)
    return Times(times, bad, bad & text.str.contains(DAY_OR_MONTH_FIRST).fill_null(False))


def _likeliest(text: pl.Series) -> list[str | Callable[[pl.Series], pl.Series]]:
    """The first value's spelling is tried first: polars reads a fixed width seven times as fast."""
    first = (text[0] or "") if text.len() else ""
    if first[:9].isdecimal():
        return [_from_number]
    if not (match := _FIXED_WIDTH.fullmatch(first)):
        return []
    between, fraction, zone = match.groups()
    clock = f"{between}%H:%M:%S{f'.%{len(fraction)}f' if fraction else ''}{zone}" if between else ""
    return ["%Y-%m-%d" + clock]


def _from_number(text: pl.Series) -> pl.Series:
    return _from_epoch(text.str.strip_chars().cast(pl.Float64, strict=False))


def _from_epoch(numbers: pl.Series) -> pl.Series:
    """The size tells the unit, for any time from 1973 on. Eight digits that spell a date are that date."""
    value = np.clip(numbers.to_numpy(), -1e30, 1e30)
    to_micros = np.select([value < 1e11, value < 1e14, value < 1e17], [1e6, 1e3, 1.0], 1e-3)
    millis = np.clip(np.floor(np.round(value * to_micros) / 1000), -1, END_OF_TIME)
    times = pl.Series(millis, nan_to_null=True).cast(pl.Int64)
    compact = np.flatnonzero((value >= 1970_01_01) & (value <= 2109_12_31) & (value == np.floor(value)))
    if compact.size:
        dates = pl.Series(value[compact].astype(np.int64)).cast(pl.String).str.to_date("%Y%m%d", strict=False)
        times = times.scatter(compact, dates.dt.epoch("ms").fill_null(times.gather(compact)))
    return times


def _from_rare(text: pl.Series) -> pl.Series:
    distinct = text.unique().drop_nulls()
    times = pl.Series([_iso(value) for value in distinct.to_list()], dtype=pl.Int64)
    return text.replace_strict(distinct, times, default=None, return_dtype=pl.Int64)


def _iso(text: str) -> int | None:
    try:
        time = datetime.fromisoformat(_ZONE_NAME.sub("", text.strip()[:100]).upper().replace("/", "-", 2))
    except ValueError:
        return None
    return (time.replace(tzinfo=time.tzinfo or UTC) - _EPOCH) // timedelta(milliseconds=1)
