"""One partition's records, between being polled and being fed to the engine.

Records leave in offset order, so that one offset says exactly what has been counted.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitor.daemon.routes import Route
from monitor.decode.events import Events
from monitor.kafka import Batch
from monitor.times import END_OF_TIME

# A partition has got as far as the median time of its last records, so one wrong clock moves nothing.
LAST_RECORDS = 9

Times = NDArray[np.int64]


class Released(NamedTuple):
    model: str
    events: Events
    batch: Batch  # the records that `events` refers to by index


@dataclass
class _Decoded:
    batch: Batch
    now: int
    # The event time at which each record must be fed: the earliest of its own and all later ones.
    due: Times
    # By route. None where the records are to be decoded as they leave.
    events: list[Events | None]
    taken: int = 0


class Queue:
    def __init__(self, routes: Sequence[Route]) -> None:
        self.routes = routes
        self.size = 0
        self.reached = 0  # the event time that the decoded records have got to
        self._raw: deque[Batch] = deque()
        self._decoded: deque[_Decoded] = deque()

    @property
    def next_offset(self) -> int | None:
        if self._decoded:
            return int(self._decoded[0].batch.offsets[self._decoded[0].taken])
        return int(self._raw[0].offsets[0]) if self._raw else None

    @property
    def stalled(self) -> bool:
        """Whether records are waiting that could not be decoded yet."""
        return bool(self._raw)

    @property
    def bytes(self) -> int:
        return sum(batch.size for batch in (*self._raw, *(part.batch for part in self._decoded)))

    def add(self, batch: Batch) -> None:
        self._raw.append(batch)
        self.size += len(batch)

    def decode(self, now: int) -> None:
        """Find the times of the new records. If this raises, they wait for the next call."""
        if self._raw:
            batch = _joined(self._raw)
            events = [None if route.stateful else route.decode(batch, now) for route in self.routes]
            times = _times(batch, events)
            known = np.minimum(times[times < END_OF_TIME], now)
            if known.size:
                last = np.sort(known[-LAST_RECORDS:])
                self.reached = max(self.reached, int(last[(last.size - 1) // 2]))
            # Trailing records that hold no event have nothing to wait for but their turn.
            due = np.minimum(
                np.minimum.accumulate(times[::-1])[::-1], known[-1] if known.size else self.reached
            )
            for earlier in self._decoded if known.size else ():
                np.minimum(earlier.due, due[0], out=earlier.due)
            self._decoded.append(_Decoded(batch, now, due, events))
            self._raw.clear()

    def due(self) -> Times:
        """When each decoded record is due, in ascending order."""
        parts = [part.due[part.taken :] for part in self._decoded]
        return np.maximum.accumulate(np.concatenate(parts)) if parts else np.empty(0, np.int64)

    def take(self, count: int) -> list[Released]:
        released = []
        while count > 0:
            part = self._decoded[0]
            start, stop = part.taken, min(part.taken + count, len(part.batch))
            if any(whole and whole.rejected["unknown_schema"] for whole in part.events):
                stop = len(part.batch)  # decoding these again would need the registry
            batch = _cut(part.batch, start, stop)
            for route, whole in zip(self.routes, part.events, strict=True):
                if whole is not None and batch is part.batch:
                    events = whole
                elif whole is not None and not whole.rejected and not whole.bad_values:
                    first, end = np.searchsorted(whole.frame["record"].to_numpy(), [start, stop]).tolist()
                    rows = whole.frame.slice(first, end - first)
                    events = Events(whole.stream, rows.with_columns(rows["record"] - start))
                else:  # counts of what was wrong cannot be cut, but they can be taken again
                    events = route.decode(batch, part.now)
                released.append(Released(route.model, events, batch))
            part.taken = stop
            count -= len(batch)
            self.size -= len(batch)
            if stop == len(part.batch):
                self._decoded.popleft()
        return released


def _times(batch: Batch, decoded: list[Events | None]) -> Times:
    """The time at which each record is tallied; END_OF_TIME for one that holds no event."""
    times = np.full(len(batch), END_OF_TIME)
    for events in decoded:
        if events is None:
            np.minimum(times, batch.times, out=times, where=batch.times >= 0)
        elif events.frame.height:
            own = events.frame["time" if events.stream == "predictions" else "arrived"]
            np.minimum.at(times, events.frame["record"].to_numpy(), own.to_numpy())
    return times


def _cut(batch: Batch, start: int, stop: int) -> Batch:
    if stop - start == len(batch):
        return batch
    rows = slice(start, stop)
    headers = batch.headers and batch.headers[rows]
    return Batch(
        batch.partition, batch.values[rows], batch.keys[rows], batch.times[rows], batch.offsets[rows], headers
    )


def _joined(batches: Sequence[Batch]) -> Batch:
    """Decoding costs a millisecond or two per call, however few the records."""
    if len(batches) == 1:
        return batches[0]
    return Batch(
        batches[0].partition,
        [value for batch in batches for value in batch.values],
        [key for batch in batches for key in batch.keys],
        np.concatenate([batch.times for batch in batches]),
        np.concatenate([batch.offsets for batch in batches]),
        batches[0].headers and [headers for batch in batches for headers in batch.headers or ()],
    )
