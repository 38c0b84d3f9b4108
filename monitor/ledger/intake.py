"""Counts of what came in and what became of it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import get_args

import msgspec

from monitor.arrays import add_counts
from monitor.catalogue import Metric, Samples, declare, each
from monitor.config.events import Stream
from monitor.decode.events import REASONS, Events
from monitor.ledger.ledger import LedgerState
from monitor.times import DAY, MINUTE, SECOND, floor_to

EVENTS = declare("events_total", "Events read.", "model", "stream", type="counter")
REJECTED = declare("rejected_events_total", "Events set aside.", "model", "stream", "reason", type="counter")
BAD_VALUES = declare(
    "bad_values_total",
    "Unusable values in events that were kept. They count as missing.",
    "model",
    "column",
    type="counter",
)
LAST_EVENT = declare("last_event_timestamp_seconds", "Time of the latest event kept.", "model", "stream")
REPEATED = declare("repeated_events_total", "Events dropped as repeats.", "model", type="counter")
MATCHED = declare("labels_matched_total", "Labels that found their prediction.", "model", type="counter")
WAITING = declare("join_waiting", "Events that wait for the other side of the join.", "model", "stream")
EXPIRED = declare(
    "join_expired_total", "Events that left the join unmatched.", "model", "stream", "reason", type="counter"
)

STREAMS: tuple[Stream, ...] = get_args(Stream)
UNKNOWN_CLASS = "unknown_class"
EXPIRY_REASONS = ("horizon", "disk_budget", "reused_id")
_STEP = 5 * MINUTE


class Intake(msgspec.Struct):
    read: dict[str, int] = {}
    rejected: dict[str, int] = {}  # by "stream/reason"
    bad_values: dict[str, int] = {}
    latest: dict[str, int] = {}
    # For the last day, by stream: [when, read, rejected]. A rejected event has no time but that of its batch.
    recent: dict[str, list[list[int]]] = {}

    def count(self, batches: list[Events], unknown_classes: Mapping[Stream, int], now: int) -> None:
        for events in batches:
            add_counts(self.read, {str(events.stream): events.read})
            add_counts(self.rejected, {f"{events.stream}/{why}": n for why, n in events.rejected.items()})
            add_counts(self.bad_values, events.bad_values)
            if events.frame.height:
                self._saw(events.stream, int(events.frame["arrived"].to_numpy().max()))
            self._remember(events.stream, now, events.read, events.rejected.total())
        for stream, count in unknown_classes.items():
            add_counts(self.rejected, {f"{stream}/{UNKNOWN_CLASS}": count})
            self._remember(stream, now, 0, count)

    def add(self, more: "Intake") -> None:
        """Count what came in elsewhere, too."""
        add_counts(self.read, more.read)
        add_counts(self.rejected, more.rejected)
        add_counts(self.bad_values, more.bad_values)
        for stream, time in more.latest.items():
            self._saw(stream, time)
        for stream, entries in more.recent.items():
            for entry in entries:
                self._remember(stream, *entry)

    def _saw(self, stream: str, time: int) -> None:
        self.latest[stream] = max(self.latest.get(stream, 0), time)

    def _remember(self, stream: str, now: int, read: int, rejected: int) -> None:
        recent = self.recent.setdefault(stream, [])
        if not recent or recent[-1][0] < floor_to(now, _STEP):
            recent[:] = [*(entry for entry in recent if entry[0] > now - DAY), [floor_to(now, _STEP), 0, 0]]
        recent[-1][1] += read
        recent[-1][2] += rejected

    def samples(self, model: str, ledger: LedgerState) -> Iterator[Samples]:
        labels, streams = {"model": model}, each("stream", STREAMS)
        yield Samples(EVENTS, [self.read.get(stream, 0) for stream in STREAMS], labels, streams)
        yield _by_stream_and_reason(REJECTED, self.rejected, labels, (*REASONS, UNKNOWN_CLASS))
        yield Samples(
            BAD_VALUES, list(self.bad_values.values()), labels, each("column", list(self.bad_values))
        )
        yield Samples(
            LAST_EVENT,
            [time / SECOND for time in self.latest.values()],
            labels,
            each("stream", list(self.latest)),
        )
        yield Samples(REPEATED, ledger.repeats, labels)
        yield Samples(MATCHED, ledger.matched, labels)
        yield Samples(WAITING, [ledger.waiting[stream] for stream in STREAMS], labels, streams)
        yield _by_stream_and_reason(EXPIRED, ledger.expired, labels, EXPIRY_REASONS)


def _by_stream_and_reason(
    metric: Metric, counts: dict[str, int], labels: dict[str, str], reasons: Sequence[str]
) -> Samples:
    counts = {f"{stream}/{reason}": 0 for stream in STREAMS for reason in reasons} | counts
    rows = [dict(zip(("stream", "reason"), key.split("/"), strict=True)) for key in counts]
    return Samples(metric, list(counts.values()), labels, rows)
