"""A store that is rebuilt from its changelog is the store that wrote it."""

import contextlib
import random

import pytest

from monitor.cluster.changelog import Changelog
from monitor.cluster.reading import Reading
from monitor.cluster.topics import PIECE
from monitor.config.kafka import KafkaConfig
from monitor.daemon.clock import wall_time
from monitor.kafka import Partition, open_writer
from monitor.kafka.cluster import Outgoing
from monitor.state.rocks import RocksStore
from tests.services import wait_until

A, B = b"\0\0", b"\0\1"


class Log:
    """One writer, whose records can be copied to a new topic as compaction would leave them."""

    def __init__(self, kafka, folder, stack):
        self._kafka, self._folder, self._stack = kafka, folder, stack
        self._config = KafkaConfig(bootstrap_servers=kafka.bootstrap_servers)
        self.partition = Partition(kafka.create_topic(), 0)
        self._writer = stack.enter_context(
            contextlib.closing(open_writer(self._config, self.partition.topic))
        )
        self.store = self.open("writer")
        self._changelog = Changelog(self.store, self.partition)
        self.sent = []

    def open(self, name):
        return self._stack.enter_context(contextlib.closing(RocksStore(self._folder / name)))

    def commit(self, arrivals=None):
        records = self._changelog.records(arrivals or {})
        self.sent += records
        self._changelog.written(self._writer.write(records)[self.partition])

    def survivors(self, first=0):
        """What is left from this record on, once even the tombstones are gone."""
        last = {record.key: place for place, record in enumerate(self.sent)}
        return [it for place, it in enumerate(self.sent) if first <= place == last[it.key] and it.value]

    def copy(self, records, partition=None):
        partition = partition or Partition(self._kafka.create_topic(), 0)
        self._writer.write([Outgoing(partition, key, value) for _, key, value in records])
        return partition

    def restore(self, store, partition=None):
        partition = partition or self.partition
        changelog, began = Changelog(store, partition), wall_time() + 100
        with contextlib.closing(Reading(self._config, [partition.topic], headers=False)) as reading:
            changelog.follow(reading, "one")

            def caught_up():
                reading.poll(0.05, 1000)
                changelog.catch_up()
                return changelog.read_through > began

            wait_until(caught_up, interval=0)
        assert changelog.position.is_whole
        return contents(store)


def contents(store):
    meta = {key: value for key, value in store.meta.scan_prefix(b"") if key != b"cluster/position"}
    return meta, dict(store.rows.scan_prefix(b""))


@pytest.fixture
def log(kafka, tmp_path):
    with contextlib.ExitStack() as stack:
        yield Log(kafka, tmp_path, stack)


def test_values_past_the_message_limit_and_deletions_survive_compaction(log):
    luck, returning = random.Random(0), log.open("returning")
    for step in range(12):
        for _ in range(3):
            size = luck.choice([0, 10, PIECE, PIECE + 1, 3 * PIECE, None])
            log.store.meta.put(b"key%d" % luck.randrange(5), None if size is None else luck.randbytes(size))
        keys = (luck.choice([A, B]) + luck.randrange(5000).to_bytes(16) for _ in range(5000))
        log.store.rows.put_many((key, luck.choice([None, luck.randbytes(900)])) for key in keys)
        log.commit()
        if step == 5:
            assert log.restore(returning) == contents(log.store)
    assert max(len(record.value or b"") for record in log.sent) < 900_000
    assert log.restore(returning) == contents(log.store)
    survivors = log.survivors()
    assert log.restore(log.open("new"), log.copy(survivors)) == contents(log.store)
    # Pieces that a shorter value no longer needs are gone too.
    stored = contents(log.store)[0].values()
    pieces = sum(max(-(-len(value) // PIECE), 1) for value in stored)
    assert sum(record.key.startswith(b"m") for record in survivors) == pieces


def test_expired_rows_leave_the_log_and_a_copy_that_missed_their_deletion(log):
    def file(time):
        """Model A's rows wait for five steps, and model B's for ever."""
        log.store.rows.put_many([(A + time.to_bytes(16), b"a"), (B + time.to_bytes(16), b"b")])
        log.store.rows.put(A + max(time - 5, 0).to_bytes(16), None)
        log.commit({A: (time - 4, time), B: (1, time)})

    for time in range(1, 4):
        file(time)
    returning, early = log.open("returning"), len(log.sent)
    partition = log.copy(log.sent)
    assert log.restore(returning, partition) == contents(log.store)
    for time in range(4, 40):
        file(time)

    survivors = log.survivors()
    assert sum(record.key.startswith(b"r" + A) for record in survivors) == 5
    assert sum(record.key.startswith(b"r" + B) for record in survivors) == 39
    assert log.restore(log.open("new"), log.copy(survivors)) == contents(log.store)
    log.copy(log.survivors(first=early), partition)
    assert log.restore(returning, partition) == contents(log.store)
    assert len(contents(returning)[1]) == 5 + 39
