"""Time buckets. A row is added to a bucket of every width, and the finer widths are forgotten sooner."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import msgspec
import numpy as np

from monitor.arrays import Ints, Numbers
from monitor.tally.sheet import Pace
from monitor.times import DAY, HOUR, MINUTE, SECOND, ceil_to, floor_to

# Each divides the next.
WIDTHS = (SECOND, 5 * SECOND, 20 * SECOND, MINUTE, 5 * MINUTE, 20 * MINUTE, HOUR, 4 * HOUR, DAY)
# A window's edge is off by less than one bucket, which is at most this share of its length.
EDGE_ERROR = 0.02
# What findings read, whatever the windows: width -> how far back.
FINDINGS_KEEP = {MINUTE: 5 * MINUTE, 5 * MINUTE: 4 * HOUR, HOUR: 9 * DAY}


class Run(NamedTuple):
    """The buckets of one width from `start` up to `end`."""

    width: int
    start: int
    end: int


class LevelsState(msgspec.Struct):
    # By pace and width, the time from which buckets are complete. It never goes back.
    floors: dict[int, dict[int, int]] = {}
    deleted_until: dict[int, int] = {}


def width_for(window: int) -> int:
    return max((width for width in WIDTHS if width <= window * EDGE_ERROR), default=WIDTHS[0])


def ticks(times: Ints, floors: dict[int, int]) -> Ints:
    """Each time in seconds, rounded down to the finest bucket that is still kept for it."""
    widths = np.full(len(times), DAY)
    for width, floor in reversed(floors.items()):
        widths[times >= floor] = width
    return np.asarray(times // widths * widths // SECOND)


@lru_cache(maxsize=64)
def span_runs(starts: tuple[int, ...], end: int) -> tuple[list[Run], list[int], Numbers]:
    """Runs of the widths that findings keep, up to `end`; the bucket at which each span starts; and
    [span, bucket], which marks the buckets from there until the next start.

    `starts` are distinct, latest first, and before `end`. All the results are earliest first.
    """
    runs: list[Run] = []
    for width, coarser in pairwise((*FINDINGS_KEEP, DAY, 0)):
        # This width serves until every earlier start is on the edge of a coarser one.
        unaligned = [time for time in (end, *starts) if coarser and time % coarser]
        start = max(floor_to(min(unaligned, default=end), coarser) if coarser else 0, starts[-1])
        if start < end:
            runs.insert(0, Run(width, start, end))
            end = start
    cuts = [
        sum((min(max(start, run.start), run.end) - run.start) // run.width for run in runs)
        for start in starts
    ]
    cuts.reverse()
    lengths = np.diff([*cuts, sum((run.end - run.start) // run.width for run in runs)])
    return runs, cuts, np.eye(len(cuts), dtype=np.float32).repeat(lengths, axis=1)


class Levels:
    def __init__(self, state: LevelsState, windows: Iterable[int], history: int, latest: int) -> None:
        """`latest` is the time of the latest row tallied so far: a new width is complete only after it."""
        self.state = state
        windows = list(windows)
        widths = sorted({*map(width_for, windows), *FINDINGS_KEEP, DAY})
        # A window ends in buckets of every finer width, and starts in its own and the coarser ones.
        self._keep = {
            width: max((window for window in windows if width_for(window) <= width), default=0)
            for width in widths
        }
        self._keep[DAY] = max(self._keep[DAY], history)
        for pace in Pace:
            known = state.floors.get(pace, {})
            usable = widths if pace < Pace.DAYS else [DAY]
            state.floors[int(pace)] = {width: known.get(width, ceil_to(latest, width)) for width in usable}

    def floors(self, pace: Pace) -> dict[int, int]:
        """Finest first."""
        return self.state.floors[pace]

    def move_on(self, shown_at: int, looks: list[int], fine: list[int], habits_from: int) -> None:
        """Stop keeping what is not read by a window at `shown_at`, by the looks, or to measure habits.

        `fine` are the looks that read spans shorter than an hour.
        """
        readers = {MINUTE: [look for look in fine if look % (5 * MINUTE)], 5 * MINUTE: fine, HOUR: looks}
        for pace in Pace:
            floors = self.floors(pace)
            for width in floors:
                needed = shown_at - self._keep[width] - width
                if width in FINDINGS_KEEP and (pace == Pace.MINUTES or width == HOUR):
                    needed = min(needed, min(readers[width], default=shown_at) - FINDINGS_KEEP[width])
                    if width > MINUTE and pace == Pace.MINUTES:
                        needed = min(needed, habits_from)
                floors[width] = max(floors[width], floor_to(needed, width))

    def obsolete(self) -> list[Run]:
        """The buckets that have fallen out of use since the last call."""
        runs = []
        for width in WIDTHS:
            kept = [floors[width] for floors in self.state.floors.values() if width in floors]
            if kept or width in self.state.deleted_until:
                until = min(kept, default=self.floors(Pace.HOURS)[MINUTE] + 2 * DAY)
                if until > self.state.deleted_until.get(width, 0):
                    runs.append(Run(width, self.state.deleted_until.get(width, 0), until))
                    self.state.deleted_until[width] = until
                if not kept:
                    del self.state.deleted_until[width]
        return runs

    def cover(self, start: int, end: int, coarsest_edge: int = SECOND) -> list[Run]:
        """Few runs that cover the time from `start` to `end`, and a little more at each edge."""
        floors = self.floors(Pace.HOURS)
        start = max(start, 0)
        edge = next((w for w in floors if w >= coarsest_edge and floors[w] <= floor_to(start, w)), DAY)
        time = max(floor_to(start, edge), floors[edge])
        runs: list[Run] = []
        while time < end:
            usable = [width for width, floor in floors.items() if time % width == 0 and floor <= time]
            width = max((width for width in usable if time + width <= end), default=usable[0])
            reach = max(floor_to(end, DAY), time + DAY) if width == DAY else time + width
            begun = runs.pop().start if runs and runs[-1].width == width else time
            runs.append(Run(width, begun, reach))
            time = reach
        return runs
