"""Dates as people and spreadsheets write them. A whole column can settle what one value leaves open."""

import polars as pl

from monitor.decode.timestamps import DAY_OR_MONTH_FIRST
from monitor.errors import UserError

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_NAMED = {name: str(number) for number, name in enumerate(_MONTHS, 1)}
_MONTH = rf"(?<month>{'|'.join(_MONTHS)})[a-z]*\.?"
_YEAR = r"(?<year>[0-9]{4}|[0-9]{2})"
_CLOCK = (
    r"(?:[t, ]+(?<hour>[0-9]{1,2}):(?<minute>[0-9]{2})(?<second>:[0-9]{2}(?:\.[0-9]+)?)?"
    r"\s*(?<half>[ap]m)?\s*(?<zone>z|utc|gmt|[+-][0-9:]{2,5})?)?$"
)
_DAY_FIRST = rf"^(?<day>[0-9]{{1,2}})[-/.](?<month>[0-9]{{1,2}})[-/.]{_YEAR}{_CLOCK}"
_MONTH_FIRST = rf"^(?<month>[0-9]{{1,2}})[-/.](?<day>[0-9]{{1,2}})[-/.]{_YEAR}{_CLOCK}"
_SELF_EVIDENT = (
    rf"^(?:[a-z]+, )?(?<day>[0-9]{{1,2}})\.?[- ]{_MONTH}[- ,]+{_YEAR}{_CLOCK}",
    rf"^(?:[a-z]+, )?{_MONTH} (?<day>[0-9]{{1,2}}),? {_YEAR}{_CLOCK}",
    rf"^(?<year>[0-9]{{4}})[-/.](?<month>[0-9]{{1,2}})[-/.](?<day>[0-9]{{1,2}}){_CLOCK}",
)
_ISO_OR_EPOCH = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}(?:$|[T ][0-9]{2}[^mM]*$)|^[0-9]{8}"
# Spreadsheets count days from 1899-12-30. These are 1982 to 2064; as epoch seconds, hours of 1 January 1970.
_SERIALS = (30_000, 60_000)
_SERIAL_OF_1970 = 25_569


def plain_dates(column: pl.Series) -> pl.Series:
    """The column with its other spellings of dates in ISO 8601.

    >>> plain_dates(pl.Series(["1/2/2024 3:04 PM", "1/31/2024"])).to_list()
    ['2024-01-02T15:04:00', '2024-01-31T00:00:00']
    """
    if column.dtype != pl.String or column.str.contains(_ISO_OR_EPOCH).all():
        return column
    text = column.str.strip_chars().str.to_lowercase()
    days = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    if days.count() * 2 > text.count() and days.is_between(*_SERIALS).all():
        seconds = ((days - _SERIAL_OF_1970) * 86_400).round().cast(pl.Int64)
        return seconds.cast(pl.String).fill_null(column)
    for pattern in (*_SELF_EVIDENT, *_day_order(column.name, text)):
        if text.str.contains(pattern).any():
            column = _as_iso(text, pattern).fill_null(column).alias(column.name)
    return column


def _day_order(name: str, text: pl.Series) -> list[str]:
    """The pattern for dates such as 01/02/2024. A few of them among other spellings stay ambiguous."""
    dated = text.filter(text.str.contains(DAY_OR_MONTH_FIRST))
    if dated.len() * 2 <= text.count():
        return []
    first, second = (dated.str.extract(DAY_OR_MONTH_FIRST, part).cast(pl.Int8) for part in (1, 2))
    day_first, month_first = (first > 12).any(), (second > 12).any()
    if day_first != month_first or (not day_first and (first == second).all()):
        return [_MONTH_FIRST if month_first else _DAY_FIRST]
    problem = (
        "some dates have the day first and some the month"
        if day_first
        else (f"{dated.filter(first != second)[0]} may have the day or the month first")
    )
    raise UserError(f"column `{name}`: {problem}; write dates as 2024-01-31")


def _as_iso(text: pl.Series, pattern: str) -> pl.Series:
    year, hour, half = (
        pl.col("year").cast(pl.Int32),
        pl.col("hour").cast(pl.Int32).fill_null(0),
        pl.col("half"),
    )
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    iso = pl.format(
        "{}-{}-{}T{}:{}{}{}",
        pl.when(year >= 100).then(year).when(year >= 70).then(year + 1900).otherwise(year + 2000),
        pl.col("month").replace(_NAMED).str.zfill(2),
        pl.col("day").str.zfill(2),
        hour.cast(pl.String).str.zfill(2),
        pl.col("minute").fill_null("00"),
        pl.col("second").fill_null(":00"),
        pl.col("zone").fill_null("").str.to_uppercase(),
    )
    return text.str.extract_groups(pattern).struct.unnest().select(iso).to_series()
