"""librdkafka's consumer, steered by cursors."""

import gc
import itertools
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from operator import itemgetter
from typing import Any

import numpy as np
from confluent_kafka import Consumer, KafkaError, Message, TopicPartition

from monitor.config.kafka import KafkaConfig
from monitor.kafka.client import (
    MAX_MESSAGE_BYTES,
    AccessDenied,
    Batch,
    Cursor,
    Fetched,
    Partition,
    Unreachable,
    not_authorized,
)
from monitor.kafka.librdkafka.options import connection_options

CONSUMER_OPTIONS = {
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "auto.offset.reset": "error",
    "isolation.level": "read_committed",
    "check.crcs": True,
    "enable.partition.eof": True,  # tells the position past transaction markers
    "fetch.wait.max.ms": 100,
    "fetch.queue.backoff.ms": 10,
    "fetch.max.bytes": 4 << 20,
    # All partitions share one queue, and pausing one throws its part away. So the queue is short, and a
    # response has room for several partitions, which keeps them abreast.
    "max.partition.fetch.bytes": 512 << 10,
    "queued.min.messages": 30_000,
    "queued.max.messages.kbytes": 16 << 10,
    "receive.message.max.bytes": MAX_MESSAGE_BYTES,
    "topic.metadata.refresh.interval.ms": 10_000,
}
UNREADABLE = (
    KafkaError._BAD_MSG,
    KafkaError._BAD_COMPRESSION,
    KafkaError._NOT_IMPLEMENTED,
    KafkaError.INVALID_MSG,
)


@contextmanager
def _no_collections() -> Iterator[None]:
    """Messages live for one fetch and form no cycles, but so many new objects set off full collections."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


class Fetcher:
    def __init__(self, config: KafkaConfig, headers: bool) -> None:
        group = {"group.id": config.group_id or "gapwatch"}  # required, though it joins none
        self._consumer = Consumer(connection_options(config) | CONSUMER_OPTIONS | group)
        self._headers = headers
        self._assigned: dict[Partition, Cursor] = {}
        self.stuck: dict[Partition, Cursor] = {}  # at an unreadable batch, until their cursors move

    @_no_collections()
    def fetch(self, cursors: Mapping[Partition, Cursor], timeout: float) -> list[Fetched]:
        self.stuck = {p: cursor for p, cursor in self.stuck.items() if cursors.get(p) == cursor}
        self._assign({p: cursor for p, cursor in cursors.items() if p not in self.stuck})
        try:
            messages = self._consumer.consume(10_000, min(timeout, 0.1))
        except (Unreachable, AccessDenied):  # from renewing a token, which the survey reports too
            self._assign({})  # the messages taken so far are gone, so start again from the cursors
            return []
        steps = []
        for partition, run in _runs(messages):
            if partition in self._assigned and (step := self._step(partition, run)):
                steps.append(step)
                if partition in self._assigned:
                    self._assigned[partition] = self._assigned[partition]._replace(offset=step.next_offset)
        return steps

    def close(self) -> None:
        threading.Thread(target=self._consumer.close, name="kafka-close", daemon=True).start()

    def _assign(self, cursors: Mapping[Partition, Cursor]) -> None:
        if dropped := [p for p, cursor in self._assigned.items() if cursors.get(p) != cursor]:
            self._consumer.incremental_unassign([TopicPartition(*partition) for partition in dropped])
        if added := [p for p, cursor in cursors.items() if self._assigned.get(p) != cursor]:
            self._consumer.incremental_assign([TopicPartition(*p, cursors[p].offset) for p in added])
        self._assigned = dict(cursors)

    def _step(self, partition: Partition, run: list[Any]) -> Fetched | None:
        cursor, error = self._assigned[partition], run[0].error()
        if error is None:
            batch = _columns(partition, run, self._headers)
            return Fetched(partition, int(batch.offsets[-1]) + 1, batch)
        if error.code() == KafkaError._PARTITION_EOF:
            return Fetched(partition, run[0].offset()) if run[0].offset() > cursor.offset else None
        # Drop what is queued behind the error. The next fetch assigns the partition again.
        self._assign({p: kept for p, kept in self._assigned.items() if p != partition})
        if error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            raise not_authorized(f"the topic {partition.topic}")
        if error.code() in UNREADABLE:
            self.stuck[partition] = cursor
        elif error.code() == KafkaError._AUTO_OFFSET_RESET:
            return Fetched(partition, cursor.offset, problem="out_of_range")
        return None


def _runs(messages: list[Any]) -> Iterator[tuple[Partition, list[Any]]]:
    """Splits messages into neighbouring records of one partition, and single errors."""
    start = 0
    kinds = zip(
        map(Message.topic, messages),
        map(Message.partition, messages),
        map(bool, map(Message.error, messages)),
        strict=True,
    )
    for (topic, number, failed), members in itertools.groupby(kinds):
        end = start + len(list(members))
        if topic is not None and number is not None:
            runs = [[message] for message in messages[start:end]] if failed else [messages[start:end]]
            yield from ((Partition(topic, number), run) for run in runs)
        start = end


def _columns(partition: Partition, messages: list[Any], with_headers: bool) -> Batch:
    return Batch(
        partition,
        [message.value() or b"" for message in messages],
        list(map(Message.key, messages)),
        np.fromiter(map(itemgetter(1), map(Message.timestamp, messages)), np.int64, len(messages)),
        np.fromiter(map(Message.offset, messages), np.int64, len(messages)),
        [message.headers() or [] for message in messages] if with_headers else None,
    )
