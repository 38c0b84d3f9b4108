"""Spans of predictions that are old enough to have their labels.

The outcome that is known sooner crowds out the other among recent labels. A rate that mixes the two, such as
PPV, is therefore judged on whole cohorts, once they have all the labels that they will get.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from monitor.arrays import Floats, Ints, Mask, ratio
from monitor.findings.look import Look, Spans
from monitor.stats.cohorts import by_cohort
from monitor.stats.delay import by_class
from monitor.stats.visibility import hidden
from monitor.tally.sheet import UNIT
from monitor.tally.sheets.delays import DELAY_BOUNDS
from monitor.times import DAY, END_OF_TIME, HOUR, WEEK, ceil_to, floor_to

COMPLETE = 0.95
_BY_HOUR = {HOUR: (0, 1, 3, 7, 15, 31, 63, 95), DAY: (7, 14, 28, 56, 112, 224, 364)}
_BY_DAY = {DAY: (0, 1, 3, 7, 14, 28, 56, 112, 224, 364)}


def age_with(histogram: Ints, share: float) -> int:
    """The least of the delay bounds within which this share of the labels came."""
    position = int((histogram.cumsum() >= share * histogram.sum()).argmax())
    return DELAY_BOUNDS[min(position, len(DELAY_BOUNDS) - 1)]


def ages(look: Look, share: float) -> list[int]:
    """For each class of label, lately. A default label sets the age for both."""
    default = look.config.labels.default
    least = next((bound for bound in DELAY_BOUNDS if bound >= default.after), default.after) if default else 0
    return [least or age_with(histogram, share) for histogram in by_class(look.recent_delays)]


def final_age(look: Look) -> int:
    return max(ages(look, 0.99))


def cohorts(look: Look, wanted: Iterable[int], earliest: int = 0) -> tuple[Spans, Ints]:
    """Spans that are at least so old, with the labels that came within that age; and each span's age.

    Those labels are all from before the look. After the last event, there are also spans that end with it.
    """
    parts: list[tuple[list[int], int, int | list[int]]] = []
    span_ages: list[int] = []
    for age in sorted({*wanted, *([END_OF_TIME] if look.final else [])}):
        hourly = age <= 3 * DAY or age == END_OF_TIME
        end = look.hour if age == END_OF_TIME else floor_to(look.time - age, HOUR if hourly else DAY)
        first = ceil_to(earliest, HOUR if hourly and earliest > look.time - WEEK else DAY)
        starts = look.starts(end, _BY_HOUR if hourly else _BY_DAY, first) if end > look.began else []
        parts.append((starts, end, 0))
        span_ages += [age] * len(starts)
    spans, found = look.over(parts), np.array(span_ages, dtype=np.int64)
    summed = by_cohort(spans.summed, len(spans.slices), found, (found < END_OF_TIME).astype(np.int64))
    return replace(spans, summed=summed), found


def coverage(spans: Spans) -> Floats:
    """[span, slice, decision]: the share of the joined predictions that has a label."""
    seen = spans["weights"][..., :4] / UNIT if "weights" in spans.sheets else spans["outcomes"]
    return ratio(seen[..., :2] + seen[..., 2:], spans["decisions"] * spans.config.labels.sample)


def settled(look: Look) -> tuple[Spans, Mask]:
    """Cohorts, and [span, 1, 1] which of them no late label can change much."""
    age = final_age(look)
    spans, span_ages = cohorts(look, [age])
    if not len(spans):
        return spans, np.zeros((0, 1, 1), dtype=bool)
    complete = (~(coverage(spans)[:, 0] < COMPLETE) | spans.derived(hidden)).all(axis=-1)
    # Where only some predictions ever get a label, time has to show that no slower ones are on their way.
    waited = (span_ages == age) & (look.time - look.began >= 3 * age)
    return spans, (complete | waited)[:, None, None]
