"""Times are integer milliseconds since 1970 (UTC); durations are milliseconds."""

from datetime import UTC, datetime

SECOND = 1000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY
YEAR = 365 * DAY

# The join packs a time into 42 bits, which lasts until the year 2109.
TIME_BITS = 42
END_OF_TIME = 1 << TIME_BITS


def floor_to(time: int, width: int) -> int:
    return time // width * width


def ceil_to(time: int, width: int) -> int:
    return -(-time // width) * width


def iso(time: int) -> str:
    """
    >>> iso(86_400_000)
    '1970-01-02T00:00:00Z'
    """
    return datetime.fromtimestamp(time // SECOND, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def moment(time: int) -> str:
    """A time for use in a sentence. Rows without timestamps are a second apart, from 1970 on.

    >>> moment(1_800_000_000_000), moment(86_400_000)
    ('2027-01-15 08:00 UTC', 'row 86,401')
    """
    if time < 5 * YEAR:
        return f"row {time // SECOND + 1:,}"
    return datetime.fromtimestamp(time // SECOND, UTC).strftime("%Y-%m-%d %H:%M UTC")


def spell(duration: int) -> str:
    """A duration in the largest unit that divides it.

    >>> spell(90 * MINUTE), spell(WEEK)
    ('90m', '7d')
    """
    for unit, width in (("d", DAY), ("h", HOUR), ("m", MINUTE), ("s", SECOND)):
        if duration % width == 0:
            return f"{duration // width}{unit}"
    return f"{duration}ms"
