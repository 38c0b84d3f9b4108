"""When findings are judged: on a grid of event time that is finer the more events there are.

The times follow from the events alone, so they do not depend on batch size or on `evaluate_every`.
"""

from collections import Counter
from typing import NamedTuple

import msgspec
import numpy as np

from monitor.arrays import Ints
from monitor.ledger.records import Changes, Rows
from monitor.times import DAY, HOUR, MINUTE, YEAR, ceil_to, floor_to

# With this many predictions, or labels, since the last look, the next is at the next multiple of this.
GRID = ((5000, MINUTE), (500, 5 * MINUTE), (250, HOUR), (100, 6 * HOUR), (1, DAY))
# A stream so young that the new events are this share of all is looked at within a minute.
YOUNG = 0.1


# How many predictions, and how many labels, belong to each minute.
Minutes = tuple[dict[int, int], dict[int, int]]


def minutes_of(changes: Changes) -> Minutes:
    def counted(rows: Rows, times: Ints) -> dict[int, int]:
        minutes, counts = np.unique(np.maximum(times, rows.due)[rows.sign > 0] // MINUTE, return_counts=True)
        return dict(zip((minutes * MINUTE).tolist(), counts.tolist(), strict=True))

    return counted(changes.fresh, changes.fresh.made), counted(changes.labelled, changes.labelled.known)


class Due(NamedTuple):
    young: bool
    # Whether events came fast enough for spans shorter than an hour to matter.
    fine: bool


class Schedule(msgspec.Struct, frozen=True):
    looked: int = 0  # the last look
    reached: int = 0  # the end of the last minute that had events
    seen: int = 0
    # Of predictions and of labels: those since the last look, and those of minutes that have not ended.
    unseen: tuple[int, int] = (0, 0)
    ahead: Minutes = msgspec.field(default_factory=lambda: ({}, {}))

    def after(self, new: Minutes, now: int, until: int) -> tuple["Schedule", dict[int, Due]]:
        """The schedule once these events are in and time has reached `until`, and the looks on the way."""
        ahead = [Counter(minutes) for minutes in self.ahead]
        present = floor_to(now, MINUTE)
        for minutes, more in zip(ahead, new, strict=True):
            for minute, count in more.items():
                minutes[max(minute, present)] += count
        looks: dict[int, Due] = {}
        looked, reached, seen, (predictions, labels) = self.looked, self.reached, self.seen, self.unseen
        ended = sorted(minute for minute in ahead[0].keys() | ahead[1].keys() if minute + MINUTE <= until)
        for minute in [*ended, floor_to(until, MINUTE)]:
            while (
                reached and (due := _due(looked, reached, seen, unseen := max(predictions, labels))) <= minute
            ):
                looks[due] = Due(unseen >= YOUNG * seen, unseen >= GRID[1][0] or due % HOUR > 0)
                looked, seen, predictions, labels = due, seen + unseen, 0, 0
            if minute + MINUTE <= until:
                predictions, labels = predictions + ahead[0].pop(minute, 0), labels + ahead[1].pop(minute, 0)
                reached = minute + MINUTE
        return Schedule(looked, reached, seen, (predictions, labels), (dict(ahead[0]), dict(ahead[1]))), looks


def _due(looked: int, reached: int, seen: int, unseen: int) -> int:
    if not unseen:
        # Acceptances still expire, and versions retire.
        idle = looked - reached
        return ceil_to(looked + 1, DAY if idle < 8 * DAY else 32 * DAY if idle < 2 * YEAR else 5 * YEAR)
    step = MINUTE if unseen >= YOUNG * seen else next(step for least, step in GRID if unseen >= least)
    return ceil_to(max(reached, looked + 1), step)
