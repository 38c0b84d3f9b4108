"""Merges the partitions in event time, and decides how far each model's time may move.

A partition is complete up to the time of its latest records or, once it has been read to its end, up to
the moment when the broker confirmed that. Time moves to the least of these. So it follows the slowest
partition through a backlog, then the clock, and stands still while the broker does not answer.
"""

import copy
import logging
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from monitor.daemon.clock import Clock
from monitor.daemon.queue import Queue, Released
from monitor.daemon.routes import Route
from monitor.daemon.source import Source
from monitor.decode.schemas import RegistryUnavailable
from monitor.kafka import Checkpoint, Gap, Partition
from monitor.times import MINUTE, SECOND

log = logging.getLogger(__name__)

BATCH = 20_000
BATCH_BYTES = 32 << 20
POLL_SECONDS = 0.5
# Working through records older than this is catching up.
BACKLOG_AGE = 5 * MINUTE


@dataclass
class Lane:
    """Models that share topics, and so share a time. Other models' backlogs do not hold them up."""

    models: set[str]
    topics: set[str]
    # 0 until the first record, so that a monitor started before its producers still sees history in order.
    time: int = 0
    # Every record from before this has been read.
    complete: int = 0
    catching_up: bool = True
    # While the Schema Registry is away: when to ask it again.
    retry_at: int = 0
    queues: dict[Partition, Queue] = field(default_factory=dict)


class Feed(NamedTuple):
    lane: Lane
    released: list[Released]


class Intake:
    def __init__(
        self, source: Source, routes: Mapping[str, list[Route]], clock: Clock, times: Mapping[str, int]
    ) -> None:
        """`routes` are by topic. `times` are those that the models have reached."""
        self.source = source
        self.status = source.status()
        # Records not yet released, where the broker has said. Like `status`, replaced and never changed.
        self.lags: dict[Partition, int] = {}
        self.lanes = _lanes(routes)
        for lane in self.lanes:
            lane.time = min(times[model] for model in lane.models)
        self._routes = routes
        self._lane_of = {topic: lane for lane in self.lanes for topic in lane.topics}
        self._clock = clock
        # By partition: what the source last said it had read through, and that time on our clock.
        self._read_through: dict[Partition, tuple[int, int]] = {}
        self._orphans: list[Queue] = []
        self.more_due = False

    def poll(self) -> list[Gap]:
        """Read and decode. It does not touch the engine."""
        if self.more_due:
            return []
        batches, gaps = self.source.poll(POLL_SECONDS, BATCH)
        self.status = self.source.status()
        now = self._clock.now()
        for gap in gaps:
            if gap.lost is None:  # the offsets of what we hold mean nothing any more
                self._read_through.pop(gap.partition, None)
                if queue := self._lane_of[gap.partition.topic].queues.pop(gap.partition, None):
                    self._orphans.append(queue)
        for batch in batches:
            self._clock.witness(int(batch.times[-1]))
            queues = self._lane_of[batch.topic].queues
            queues.setdefault(batch.partition, Queue(self._routes[batch.topic])).add(batch)
        for partition, status in self.status.partitions.items():
            said = status.read_through
            if said and said != self._read_through.get(partition, (0, 0))[0]:
                self._read_through[partition] = said, min(said - self._clock.step, now)
        for lane in self.lanes:
            self._decode(lane)
        return gaps

    def release(self, waits: Callable[[Lane], bool] = lambda lane: False) -> Iterator[Feed]:
        """Move each lane's time on, unless it waits, and give the records then due, BATCH at most."""
        self.more_due = False
        self.source.resume()
        for lane in self.lanes:
            waiting = waits(lane)
            lane.complete = complete = 0 if waiting else self._complete_until(lane)
            released = [] if waiting else self._take_orphans(lane) + self._take(lane, complete)
            # What is complete for longer than the rest must wait, once it holds its share of a batch.
            self.source.pause(
                partition
                for partition, queue in lane.queues.items()
                if queue.stalled
                or (self._complete(partition, queue) > complete and _holds_share(queue, len(lane.queues)))
            )
            self._judge_backlog(lane)
            if lane.time or released:
                yield Feed(lane, released)
        self.lags = self._count_lags()

    def delay(self, lane: Lane) -> float:
        """How far the lane is behind the clock, in real time."""
        return max(self._clock.now() - lane.time, 0) / self._clock.speed

    def checkpoint(self) -> Checkpoint:
        """Where to go on after all that has been released."""
        checkpoint = copy.deepcopy(self.source.checkpoint())
        for lane in self.lanes:
            for (topic, number), queue in lane.queues.items():
                if queue.size:
                    checkpoint[topic]["offsets"][str(number)] = queue.next_offset or 0
        return checkpoint

    def stalled_models(self) -> set[str]:
        """Those whose time is held up by the Schema Registry, or by a partition that does not answer."""
        return {
            name
            for lane in self.lanes
            if lane.retry_at or any(self.status.partitions[it].lag is None for it in self._partitions(lane))
            for name in lane.models
        }

    def _decode(self, lane: Lane) -> None:
        now = self._clock.now()
        if now < lane.retry_at:
            return
        try:
            for queue in lane.queues.values():
                queue.decode(now)
        except RegistryUnavailable as outage:
            if not lane.retry_at:
                log.warning("%s: reading is paused: %s", ", ".join(sorted(lane.models)), outage)
            # Each attempt may block the loop until it times out.
            lane.retry_at = self._clock.now() + max(SECOND, 5 * (self._clock.now() - now))
        else:
            if lane.retry_at:
                log.info("%s: the Schema Registry answers again", ", ".join(sorted(lane.models)))
            lane.retry_at = 0

    def _count_lags(self) -> dict[Partition, int]:
        lags = {}
        for partition, status in self.status.partitions.items():
            queue = self._lane_of[partition.topic].queues.get(partition)
            if status.lag is not None:
                lags[partition] = status.lag + (queue.size if queue else 0)
        return lags

    def _partitions(self, lane: Lane) -> list[Partition]:
        """Those that may have unread data. A topic that does not exist has none."""
        topics = lane.topics.difference(self.status.missing_topics)
        return [partition for partition in self.status.partitions if partition.topic in topics]

    def _complete(self, partition: Partition, queue: Queue | None) -> int:
        confirmed = self._read_through.get(partition, (0, 0))[1]
        if queue is None:
            return confirmed
        return queue.reached if queue.stalled else max(queue.reached, confirmed)

    def _complete_until(self, lane: Lane) -> int:
        times = [
            self._complete(partition, lane.queues.get(partition)) for partition in self._partitions(lane)
        ]
        return min(times, default=self._clock.now() if self.status.reachable else 0)

    def _take(self, lane: Lane, complete: int) -> list[Released]:
        if not lane.time and not lane.queues:
            return []
        until = max(complete, lane.time)
        due = [queue.due() for queue in lane.queues.values()]
        due = [times[: np.searchsorted(times, until, "right")] for times in due]
        counts = [times.size for times in due]
        if sum(counts) > BATCH:
            merged = np.concatenate(due)
            first = np.argsort(merged, kind="stable")[:BATCH]
            owners = np.repeat(np.arange(len(due)), counts)
            counts = np.bincount(owners[first], minlength=len(due)).tolist()
            until = int(merged[first[-1]])
            self.more_due = True
        lane.time = max(lane.time, until)
        queues = zip(lane.queues.values(), counts, strict=True)
        return [released for queue, count in queues for released in queue.take(count)]

    def _take_orphans(self, lane: Lane) -> list[Released]:
        own = [queue for queue in self._orphans if queue.routes[0].model in lane.models]
        self._orphans = [queue for queue in self._orphans if queue not in own]
        return [released for queue in own for released in queue.take(queue.due().size)]

    def _judge_backlog(self, lane: Lane) -> None:
        states = {self.status.partitions[partition].state for partition in self._partitions(lane)}
        unread = "behind" in states or any(queue.size for queue in lane.queues.values())
        if self.delay(lane) <= BACKLOG_AGE:
            lane.catching_up = False
        elif self.status.reachable and "unknown" not in states:  # an outage is no news either way
            lane.catching_up = unread or (lane.catching_up and lane.time > 0)


def _holds_share(queue: Queue, queues: int) -> bool:
    return queue.size >= max(BATCH // queues, 100) or queue.bytes >= BATCH_BYTES // queues


def _lanes(routes: Mapping[str, list[Route]]) -> list[Lane]:
    lanes: list[Lane] = []
    for topic, readers in routes.items():
        joined = Lane({route.model for route in readers}, {topic})
        for lane in [lane for lane in lanes if lane.models & joined.models]:
            lanes.remove(lane)
            joined.models |= lane.models
            joined.topics |= lane.topics
        lanes.append(joined)
    return lanes
