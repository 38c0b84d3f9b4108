"""How far one partition has been fetched and delivered, and what was lost on the way."""

import time
from dataclasses import dataclass
from typing import Literal, get_args

from monitor.kafka.client import Batch, Fetched, Partition
from monitor.kafka.survey import Survey

GapReason = Literal["retention", "recreated", "truncated", "corrupt", "oversized"]
GAP_REASONS: tuple[GapReason, ...] = get_args(GapReason)

_CAUSES: dict[GapReason, str] = {
    "retention": "records were deleted before they were read",
    "recreated": "the topic was deleted and made again, so whatever was unread is lost",
    "truncated": "the broker has lost the end of its log, so records written since may be missed",
    "corrupt": "a batch of records is damaged",
    "oversized": "a batch of records is too large to unpack",
}


@dataclass(frozen=True)
class Gap:
    """Records that will never be delivered."""

    partition: Partition
    reason: GapReason
    offset: int  # where reading had got to
    resumed_at: int

    @property
    def lost(self) -> int | None:
        """The number of offsets passed over, which is at least the records lost. None if unknowable."""
        return None if self.reason in ("recreated", "truncated") else self.resumed_at - self.offset

    def __str__(self) -> str:
        return (
            f"Gap in {self.partition}: {_CAUSES[self.reason]} (offset {self.offset}, now {self.resumed_at})"
        )


@dataclass(frozen=True)
class PartitionStatus:
    state: Literal["behind", "caught_up", "unknown"]  # unknown: no recent word from its leader
    lag: int | None  # offsets not yet delivered; None while unknown
    read_through: int | None  # epoch ms: all that was committed before then has been delivered
    paused: bool


class Progress:
    """Holds what was fetched until it is delivered. Only delivery moves the checkpoint."""

    def __init__(self, partition: Partition, offset: int) -> None:
        self.partition = partition
        self.delivered = self.fetched = offset
        self.batches: list[Batch] = []
        self.gaps: list[Gap] = []
        self.records = self.size = 0
        self._end: int | None = None
        self._moved_at = 0.0
        self._refused_at: float | None = None  # when the broker called our offset out of range
        self._marks: list[tuple[int, int]] = []  # the oldest and newest (end, time) not yet reached
        self._read_through: int | None = None

    @property
    def can_fetch(self) -> bool:
        return self._refused_at is None

    @property
    def has_unfetched(self) -> bool:
        return self._end is not None and self.fetched < self._end

    def add(self, step: Fetched) -> None:
        if step.problem == "out_of_range":
            self._refused_at = time.monotonic()  # a later survey tells why
        elif step.problem:
            self._skip(step.problem, step.next_offset)
        else:
            self.fetched, self._moved_at = step.next_offset, time.monotonic()
            if step.batch:
                self.batches.append(step.batch)
                self.records += len(step.batch)
                self.size += step.batch.size

    def observe(self, survey: Survey) -> None:
        self._end = end = survey.ends.get(self.partition)
        if end is None:
            return
        start = survey.starts[self.partition]
        explains_refusal = self._refused_at is not None and survey.began > self._refused_at
        if self.fetched < start:
            self._skip("retention", start)
        elif explains_refusal and self.fetched > end:
            # Without topic ids, an offset past the end is the only sign of a new topic.
            has_id = survey.topics[self.partition.topic].id is not None
            self._skip("truncated" if has_id else "recreated", end if has_id else start)
            self._marks = []
        if explains_refusal:
            self._refused_at = None
        if self.fetched > end and survey.began > self._moved_at:
            self._end = None  # being past the end is not being caught up; the next fetch will be refused
            return
        self._marks = [*self._marks[:1], (end, survey.began_ms)]
        self._pass_marks()

    def deliver(self) -> tuple[list[Batch], list[Gap]]:
        batches, gaps = self.batches, self.gaps
        self.batches, self.gaps, self.records, self.size = [], [], 0, 0
        self.delivered = self.fetched
        self._pass_marks()
        return batches, gaps

    def status(self, reachable: bool, paused: bool) -> PartitionStatus:
        if not reachable or self._end is None or not self.can_fetch:
            return PartitionStatus("unknown", None, self._read_through, paused)
        lag = max(self._end, self.fetched) - self.delivered
        return PartitionStatus("behind" if lag or self.gaps else "caught_up", lag, self._read_through, paused)

    def _skip(self, reason: GapReason, offset: int) -> None:
        start = self.fetched
        if self.gaps and (self.gaps[-1].reason, self.gaps[-1].resumed_at) == (reason, start):
            start = self.gaps.pop().offset
        self.gaps.append(Gap(self.partition, reason, start, offset))
        self.fetched = offset

    def _pass_marks(self) -> None:
        while self._marks and self._marks[0][0] <= self.delivered and self.can_fetch and not self.gaps:
            self._read_through = self._marks.pop(0)[1]
