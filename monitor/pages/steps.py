"""A span cut into steps, each with a view of its own: the points of a plot over time."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from monitor.catalogue import Samples
from monitor.engine.model import Model
from monitor.pages.capture import view_of
from monitor.pages.figures import Figures
from monitor.pages.view import View
from monitor.stats import counts, delay, drift, estimates, gaps
from monitor.stats.cohorts import cohort
from monitor.stats.reading import Window
from monitor.tally.sheet import Pace
from monitor.times import DAY, HOUR, MINUTE, WEEK, ceil_to, floor_to

# A plot has at most so many points, and fewer while one would have too few predictions.
MOST_STEPS, MOST_COHORTS, FEWEST_STEPS, ROWS_PER_STEP = 60, 32, 12, 2000
# A part of a step, at either end of the span, that is too little to be plotted.
SLIVER = 0.05
_WIDTHS = (
    *(minutes * MINUTE for minutes in (5, 20)),
    *(hours * HOUR for hours in (1, 3, 6, 12)),
    *(days * DAY for days in (1, 2)),
    *(weeks * WEEK for weeks in (1, 2, 4, 13, 52)),
)
# The status page's cohorts reach back this many of the longest window.
_WINDOWS_BACK = 4


def over_time(model: Model, start: int, end: int, min_count: int) -> list[View]:
    def measure(window: Window) -> Iterable[Samples]:
        return (table for each in (counts, gaps, drift, estimates) for table in each.samples(window))

    return list(_steps(model, start, end, MOST_STEPS, min_count, measure))


def cohorts(model: Model, start: int, end: int, min_count: int) -> list[View]:
    """Each step's predictions, with the labels that they have by now."""

    def measure(window: Window) -> Iterator[Samples]:
        found = cohort(window, model.now)
        yield window.samples(counts.PREDICTIONS, found.predictions, counted_in="decisions")
        yield window.samples(delay.COVERAGE, found.complete)
        if found.rates:
            value, low, high = np.stack(list(found.rates.values()), axis=-1)
            rates = list(found.rates)
            yield from gaps.interval_samples(window, gaps.RATE, (value, low, high), rates)
            yield from gaps.interval_samples(window, gaps.GAP, gaps.gaps(window, (value, low, high)), rates)

    return list(_steps(model, start, end, MOST_COHORTS, min_count, measure))


def recent_cohorts(model: Model, longest: View, min_count: int) -> list[View]:
    """Where labels are slower than the longest window, they reach back as far as labels are waited for."""
    config = model.config
    prompt = longest.values("label_coverage_ratio")[0] > 0.5
    reach = _WINDOWS_BACK * config.window_lengths[longest.window] if prompt else config.labels.horizon
    start = max(model.now - min(reach, config.history), model.tallies.state.earliest)
    return cohorts(model, start, model.now + 1, min_count) if start < model.now else []


def _steps(
    model: Model,
    start: int,
    end: int,
    most: int,
    min_count: int,
    measure: Callable[[Window], Iterable[Samples]],
) -> Iterator[View]:
    width = _width(model, start, end, most)
    edge = min(width, DAY)
    for time in range(floor_to(start, edge), end, width):
        covered = (min(time + width, end) - max(time, start)) / width
        if covered > SLIVER:
            runs = model.tallies.levels.cover(time, min(time + width, ceil_to(end, edge)))
            window = model.window("span", runs, min_count=min_count)
            yield replace(view_of(model, window, Figures(measure(window)), (), time), covered=covered)


def _width(model: Model, start: int, end: int, most: int) -> int:
    levels = model.tallies.levels
    rows = int(model.window("span", levels.cover(start, end, DAY))["decisions"][0].sum())
    most = min(max(rows // ROWS_PER_STEP, FEWEST_STEPS), most)
    floors = levels.floors(Pace.HOURS).items()
    kept = (
        width
        for width in _WIDTHS
        if width >= DAY
        or any(width % bucket == 0 and floor <= floor_to(start, width) for bucket, floor in floors)
    )
    return next((width for width in kept if end - start <= most * width), _WIDTHS[-1])
