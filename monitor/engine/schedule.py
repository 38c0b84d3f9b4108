"""When findings are judged: on a grid of event time that is finer the more events there are.

The times follow from the events alone, so they do not depend on batch size or on `evaluate_every`.
"""

from collections import Counter

import msgspec
import numpy as np

from monitor.ledger.records import Changes
from monitor.times import DAY, HOUR, MINUTE, ceil_to, floor_to

# With at least this many events since the last look, the next is at the next multiple of this.
GRID = ((5000, MINUTE), (500, 5 * MINUTE), (250, HOUR), (1, 6 * HOUR))
# A stream so young that the new events are this share of all is looked at within a minute.
YOUNG = 0.1


class Schedule(msgspec.Struct, frozen=True):
    looked: int = 0  # the last look
    reached: int = 0  # the end of the last minute that had events
    seen: int = 0
    unseen: int = 0
    ahead: dict[int, int] = {}  # events by minute, where that minute has not ended

    def after(self, changes: Changes, now: int, until: int) -> tuple["Schedule", list[int]]:
        """The schedule once these changes are in and time has reached `until`, and the looks on the way."""
        ahead = Counter(self.ahead)
        for rows, times in ((changes.fresh, changes.fresh.made), (changes.labelled, changes.labelled.known)):
            minutes, counts = np.unique(
                np.maximum(times[rows.sign > 0], now) // MINUTE * MINUTE, return_counts=True
            )
            ahead.update(dict(zip(minutes.tolist(), counts.tolist(), strict=True)))
        looks: list[int] = []
        looked, reached, seen, unseen = self.looked, self.reached, self.seen, self.unseen
        ended = sorted(minute for minute in ahead if minute + MINUTE <= until)
        for minute in [*ended, floor_to(until, MINUTE)]:
            while reached and (due := _due(looked, reached, seen, unseen)) <= minute:
                looks.append(due)
                looked, seen, unseen = due, seen + unseen, 0
            if minute + MINUTE <= until:
                unseen += ahead.pop(minute)
                reached = minute + MINUTE
        return Schedule(looked, reached, seen, unseen, dict(ahead)), looks


def _due(looked: int, reached: int, seen: int, unseen: int) -> int:
    if not unseen:
        # Acceptances still expire, and versions retire.
        return ceil_to(looked + 1, DAY if looked - reached < 8 * DAY else 32 * DAY)
    step = MINUTE if unseen >= YOUNG * seen else next(step for least, step in GRID if unseen >= least)
    return ceil_to(max(reached, looked + 1), step)
