"""Reads the partitions of some topics from a checkpoint, and says how far behind it is."""

import logging
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self, TypedDict

from monitor.config.kafka import KafkaConfig
from monitor.kafka.client import AccessDenied, Batch, Cursor, Partition
from monitor.kafka.libraries import open_client
from monitor.kafka.progress import Gap, PartitionStatus, Progress
from monitor.kafka.survey import NO_ANSWER_YET, Committer, Survey, Surveyor

log = logging.getLogger(__name__)

POLL_BYTES = 32 << 20  # a poll returns once it has this much
PAUSED_BYTES = 32 << 20  # fetched ahead for all paused partitions together


class TopicCheckpoint(TypedDict):
    id: str | None
    offsets: dict[str, int]  # the next offset, by partition number as text


Checkpoint = dict[str, TopicCheckpoint]


class Polled(NamedTuple):
    batches: list[Batch]  # in order within each partition
    gaps: list[Gap]


@dataclass(frozen=True)
class Status:
    problem: str | None  # why the cluster counts as unreachable
    missing_topics: list[str]  # as of its last answer
    partitions: dict[Partition, PartitionStatus]

    @property
    def reachable(self) -> bool:
        return self.problem is None

    @property
    def caught_up(self) -> bool:
        """The cluster confirms that every topic exists and that nothing is unread."""
        states = {status.state for status in self.partitions.values()}
        return self.reachable and not self.missing_topics and states <= {"caught_up"}


class Reader:
    """For one thread. It connects in the background, and keeps trying for as long as it is open."""

    def __init__(
        self,
        config: KafkaConfig,
        topics: Iterable[str],
        checkpoint: Checkpoint | None = None,
        *,
        headers: bool = False,
        wanted: Callable[[Partition], bool] = lambda partition: True,
    ) -> None:
        """Only partitions that are `wanted` are read. Call `take_up` or `let_go` when that changes."""
        self._wanted = wanted
        self._topics = sorted(set(topics))
        checkpoint = checkpoint or {}
        # Kept, so that a topic which returns to the config is not read twice.
        self._unread_topics = {name: kept for name, kept in checkpoint.items() if name not in self._topics}
        self._ids: dict[str, str | None] = {}
        self._progress: dict[Partition, Progress] = {}
        self._paused: set[Partition] = set()
        self._gaps: list[Gap] = []
        self._survey: Survey | None = None
        self._problem: str | None = NO_ANSWER_YET
        self.take_up(checkpoint)
        self._client = open_client(config, headers=headers)
        self._surveyor = Surveyor(self._client, self._topics)
        self._committer = Committer(self._client) if config.group_id else None

    def poll(self, timeout: float = 1.0, enough: int = 20_000) -> Polled:
        """Gather records for `timeout` seconds, or until there are `enough`; a fetch is never split.

        Returns sooner when only paused partitions have more. Raises AccessDenied if the first login is
        refused or a topic may not be read; nothing is lost by polling again after that.
        """
        deadline = time.monotonic() + timeout
        self._observe()
        while not self._has_enough(enough):
            for step in self._client.fetch(self._cursors(), min(max(deadline - time.monotonic(), 0), 0.25)):
                self._progress[step.partition].add(step)
            self._observe()
            if time.monotonic() >= deadline:
                break
        polled = Polled([], self._gaps)
        self._gaps = []
        for progress in self._unpaused():
            batches, gaps = progress.deliver()
            polled.batches.extend(batches)
            polled.gaps.extend(gaps)
        for gap in polled.gaps:
            log.warning("%s", gap)
        return polled

    def take_up(self, checkpoint: Checkpoint) -> None:
        """Go on from here in partitions that have come to be wanted. Those that it lacks are read whole."""
        for name in checkpoint.keys() & self._topics:
            stored_id = checkpoint[name]["id"]
            present_id = self._ids.setdefault(name, stored_id)
            for number, offset in checkpoint[name]["offsets"].items():
                partition = Partition(name, int(number))
                if stored_id and present_id and stored_id != present_id:
                    self._gaps.append(Gap(partition, "recreated", offset, 0))
                else:
                    self._follow(partition, offset)

    def let_go(self) -> None:
        """Forget the partitions that are no longer wanted."""
        self._progress = {at: progress for at, progress in self._progress.items() if self._wanted(at)}

    def pause(self, partitions: Iterable[Partition]) -> None:
        self._paused.update(partitions)

    def resume(self, partitions: Iterable[Partition] | None = None) -> None:
        """Resume these partitions, or all."""
        self._paused = set() if partitions is None else self._paused.difference(partitions)

    def checkpoint(self) -> Checkpoint:
        """Where to go on after all that `poll` has returned. It is plain JSON data."""
        topics = {name: TopicCheckpoint(id=topic_id, offsets={}) for name, topic_id in self._ids.items()}
        for (name, number), progress in self._progress.items():
            topics[name]["offsets"][str(number)] = progress.delivered
        return self._unread_topics | topics

    def commit(self, checkpoint: Checkpoint | None = None) -> None:
        """Publish a checkpoint, by default the current one, for lag tools. Never waits or raises."""
        if self._committer and self._survey:
            offsets = {
                Partition(name, int(number)): offset
                for name, topic in (checkpoint or self.checkpoint()).items()
                for number, offset in topic["offsets"].items()
            }
            self._committer.publish({p: offset for p, offset in offsets.items() if p in self._survey.ends})

    def status(self) -> Status:
        """Where things stand after the last poll. It asks the broker nothing."""
        problem = self._problem
        partitions = {p: each.status(not problem, p in self._paused) for p, each in self._progress.items()}
        if self._survey is None:
            return Status(problem, [], partitions)
        for topic in self._survey.topics.values():
            # Those not yet heard of from their leader.
            for partition in filter(self._wanted, set(topic.partitions) - partitions.keys()):
                partitions[partition] = PartitionStatus("unknown", None, None, partition in self._paused)
        return Status(problem, [name for name in self._topics if name not in self._survey.topics], partitions)

    def close(self) -> None:
        """Takes at most two seconds, which go to a last commit."""
        self._surveyor.stop()
        if self._committer:
            self._committer.stop(timeout=2)
        self._client.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _follow(self, partition: Partition, offset: int) -> None:
        self._progress[partition] = Progress(partition, offset)

    def _unpaused(self) -> list[Progress]:
        return [progress for partition, progress in self._progress.items() if partition not in self._paused]

    def _has_enough(self, enough: int) -> bool:
        unpaused = self._unpaused()
        records = sum(progress.records for progress in unpaused)
        if records >= enough or sum(progress.size for progress in unpaused) >= POLL_BYTES:
            return True
        others_wait = any(self._progress[p].records for p in self._paused if p in self._progress)
        return records > 0 and others_wait and not any(progress.has_unfetched for progress in unpaused)

    def _cursors(self) -> dict[Partition, Cursor]:
        known = self._survey.ends if self._survey else {}
        share = PAUSED_BYTES // max(len(self._paused), 1)
        return {
            partition: Cursor(progress.fetched, self._ids[partition.topic])
            for partition, progress in self._progress.items()
            if partition in known
            and progress.can_fetch
            and (partition not in self._paused or progress.size < share)
        }

    def _observe(self) -> None:
        """Take in the newest survey."""
        self._problem = self._surveyor.problem()  # first, so that it never vouches for an older survey
        failure, survey = self._surveyor.failure, self._surveyor.latest
        if survey is None and isinstance(failure, AccessDenied):
            raise failure
        if survey is None or survey is self._survey:
            return
        for name in self._survey.topics if self._survey else self._topics:
            if name not in survey.topics:
                log.warning("The topic %s does not exist; waiting for it", name)
        self._survey = survey
        for name, topic in survey.topics.items():
            stored_id = self._ids.get(name)
            if stored_id and topic.id and stored_id != topic.id:
                self._forget(name)
            self._ids[name] = topic.id or stored_id
            for partition in filter(self._wanted, topic.partitions):
                if partition not in self._progress and partition in survey.starts:
                    self._follow(partition, survey.starts[partition])
        for progress in self._progress.values():
            progress.observe(survey)

    def _forget(self, topic: str) -> None:
        """Start a topic afresh, as it is another of the same name."""
        for partition in [partition for partition in self._progress if partition.topic == topic]:
            self._gaps.append(Gap(partition, "recreated", self._progress.pop(partition).delivered, 0))
            self._paused.discard(partition)
