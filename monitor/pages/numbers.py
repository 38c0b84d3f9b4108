"""Numbers as a page writes them."""

from collections.abc import Iterable
from math import isfinite
from statistics import median

from monitor.findings.wording import percent
from monitor.pages.blocks import Estimate, Unit
from monitor.times import moment
from monitor.words import printable

UNDEFINED = "–"
_DURATIONS = ((86_400, "days"), (3600, "hours"), (60, "min"))


def written(value: object, unit: Unit = "text", decimals: int = 1) -> str:
    """`decimals` is for points.

    >>> written(-0.204, "points"), written(1234.0, "count"), written(1800, "seconds"), written(None)
    ('−20.4', '1,234', '30 min', '–')
    """
    if isinstance(value, str):
        return printable(value)
    if not isinstance(value, int | float) or not isfinite(value):
        return UNDEFINED
    return moment(int(value)) if unit == "time" else _number(value, unit, decimals).replace("-", "−")


def decimals_for(cells: Iterable[object]) -> int:
    """One precision for a column of points: finer where most of its intervals end within half a point."""
    estimates = [each for each in cells if isinstance(each, Estimate) and isfinite(each.upper - each.lower)]
    return 2 if estimates and median(max(-it.lower, it.upper) for it in estimates) < 0.005 else 1


def _number(value: float, unit: Unit, decimals: int) -> str:
    if unit == "share":
        return percent(value)
    if unit == "points":
        return f"{100 * value:+z.{decimals}f}"
    if unit == "seconds":
        size, name = next(((size, name) for size, name in _DURATIONS if value >= 2 * size), (1, "s"))
        return f"{value / size:,.0f} {name}"
    if unit == "small":
        return f"{value:z.5f}"
    sign = "+" if unit == "change" else ""
    if unit == "count" or abs(value) >= 1000:
        return f"{value:{sign},.0f}"
    if unit == "number" and abs(value) < 1:
        return f"{value:z.3f}"
    return f"{value:{sign}.1f}" if abs(value) >= 10 else f"{value:{sign}#.3g}"


def tick(value: float, unit: Unit) -> str:
    """A round number on an axis.

    >>> tick(-0.2, "points"), tick(0.5, "share"), tick(0, "points")
    ('−20', '50%', '0')
    """
    if unit == "time":
        return moment(int(value)).removesuffix(" UTC").removesuffix(" 00:00")
    sign = "+" if value and unit in ("points", "change") else ""
    scaled = round(100 * value if unit in ("points", "share") else value, 9) or 0
    return f"{scaled:{sign},.12g}".replace("-", "−") + ("%" if unit == "share" else "")
