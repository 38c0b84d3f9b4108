"""The daemon's clocks: the only place where the monitor learns what time it is."""

import logging
import time
from typing import Protocol

from monitor.times import HOUR, MINUTE, SECOND

log = logging.getLogger(__name__)

LARGEST_SLEW = MINUTE
DOUBT_LASTS = HOUR


class Clock(Protocol):
    speed: int  # how much of its time passes in a unit of real time

    @property
    def step(self) -> int:
        """How far the system's clock is ahead of `now`, while that is doubted; else 0."""

    def now(self) -> int: ...

    def witness(self, record_time: int) -> None:
        """Take note of another machine's clock."""


def wall_time() -> int:
    return time.time_ns() // 1_000_000


def monotonic_time() -> int:
    return time.monotonic_ns() // 1_000_000


def clock_offset() -> int:
    """Changes only when the system clock is set."""
    return wall_time() - monotonic_time()


class SteadyClock:
    """The wall clock, except that a sudden step is followed only once records agree, or none has
    disagreed for an hour.

    Event time never goes back, so a wrong step forward would empty the windows; a wrong step back would
    reject every event as coming from the future.
    """

    speed = 1

    def __init__(self) -> None:
        self.step = 0
        self._offset = clock_offset()
        self._doubted_since = 0

    def now(self) -> int:
        ticks = monotonic_time()
        step = wall_time() - ticks - self._offset
        if abs(step) > LARGEST_SLEW and not self.step:
            log.warning(
                "The system clock stepped by %+d s; not following it until events agree", step // SECOND
            )
            self._doubted_since = ticks
        self.step = step
        if abs(step) <= LARGEST_SLEW or ticks - self._doubted_since > DOUBT_LASTS:
            self._follow()
        return ticks + self._offset

    def witness(self, record_time: int) -> None:
        if not self.step:
            return
        ahead = record_time - self.now()
        if abs(ahead - self.step) <= LARGEST_SLEW // 2:
            self._follow()
        elif abs(ahead) <= LARGEST_SLEW // 2:
            self._doubted_since = monotonic_time()

    def _follow(self) -> None:
        self._offset += self.step
        self.step = 0


class FastClock:
    """Simulated time, which starts when it is first read."""

    step = 0

    def __init__(self, start: int, speed: int) -> None:
        self._time, self.speed = start, speed
        self._ticks: int | None = None

    def now(self) -> int:
        ticks = monotonic_time()
        # A suspended or overloaded machine does not come back to a backlog.
        self._time += min(ticks - (self._ticks or ticks), 2 * SECOND) * self.speed
        self._ticks = ticks
        return self._time

    def witness(self, record_time: int) -> None:
        """There is no other machine."""
