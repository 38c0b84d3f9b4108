import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from kafka import KafkaConsumer, TopicPartition

from monitor.kafka import Interrupted, Outgoing, Partition, Unreachable, open_writer
from tests.kafka.reading import Recorder, numbered, read_all
from tests.services import wait_until
from tests.services.process import free_port


@pytest.fixture
def writer(config):
    with ExitStack() as stack:
        yield lambda name, config=config: stack.enter_context(closing(open_writer(config, name)))


def records(topic, values, number=0):
    return [Outgoing(Partition(topic, number), b"key", value) for value in values]


def committed(config, topic, count):
    with Recorder(config, [topic]) as reader:
        return reader.until_caught_up(count)


def threads():
    """Those of librdkafka too, where the system lists them."""
    tasks = Path("/proc/self/task")
    return len(list(tasks.iterdir())) if tasks.exists() else threading.active_count()


def test_records_arrive_in_order_and_end_at_the_returned_offsets(kafka, config, writer):
    topics = [kafka.create_topic(partitions=2), kafka.create_topic()]
    partitions = [Partition(topics[0], 0), Partition(topics[0], 1), Partition(topics[1], 0)]
    large = [os.urandom(900_000) for _ in range(9)]
    shard, sent, ends = writer(topics[0]), [], []
    for values in (numbered(3), numbered(2000) + large + numbered(4), numbered(3)):
        sent.append([Outgoing(partitions[n % 3], b"%d" % n, value) for n, value in enumerate(values)])
        ends.append(shard.write(sent[-1]))
    assert shard.write([]) == {}

    with Recorder(config, topics) as reader:
        reader.until_caught_up(sum(map(len, sent)))
    for partition in partitions:
        batches = [batch for batch in reader.batches if batch.partition == partition]
        rows = [row for b in batches for row in zip(b.offsets, b.keys, b.values, strict=True)]
        start = 0
        for transaction, end in zip(sent, ends, strict=True):
            found = [row for row in rows if start <= row[0] < end[partition]]
            assert [row[1:] for row in found] == [r[1:] for r in transaction if r.partition == partition]
            assert found[-1][0] + 1 == end[partition]
            start = end[partition]


def test_a_tombstone_is_not_an_empty_value(kafka, writer):

    topic = kafka.create_topic(configs={"cleanup.policy": "compact"})
    writer(topic).write(records(topic, [b"value", b"", None]))
    options = {"auto_offset_reset": "earliest", "consumer_timeout_ms": 30_000}
    with closing(KafkaConsumer(bootstrap_servers=kafka.bootstrap_servers, **options)) as consumer:
        consumer.assign([TopicPartition(topic, 0)])
        assert [next(consumer).value for _ in range(3)] == [b"value", b"", None]


def test_nothing_of_a_failed_transaction_is_read(kafka, config, writer):
    topic, narrow = kafka.create_topic(), kafka.create_topic(configs={"max.message.bytes": "1000"})
    shard = writer(topic)
    with pytest.raises(Interrupted, match=r"(?i)too.large"):
        shard.write(records(topic, [bytes(900_000)] * 6) + records(narrow, [bytes(2000)]))
    with pytest.raises(Interrupted):
        shard.write(records(topic, [b"must not commit the others"]))
    writer(topic).write(records(topic, [b"next"]))
    assert committed(config, topic, 1).values == [b"next"]


@pytest.mark.parametrize("successor", ["kafka-python", "librdkafka"])
def test_a_new_writer_fences_the_old_one_and_sees_its_last_commit(kafka, config, writer, successor):
    topic = kafka.create_topic()
    old = writer(topic)
    old.write(records(topic, [b"old"]))
    new = writer(topic, config.model_copy(update={"client": successor}))
    assert read_all(config, topic).values == [b"old"]
    for _ in range(2):
        with pytest.raises(Interrupted):
            old.write(records(topic, [b"fenced"]))
    old.close()
    new.write(records(topic, [b"new"]))
    assert committed(config, topic, 2).values == [b"old", b"new"]


def test_a_new_writer_aborts_what_a_dead_one_left_open(kafka, config, writer):
    topic = kafka.create_topic()
    with kafka.producer(transactional_id=topic) as dead:
        dead.init_transactions()
        dead.begin_transaction()
        dead.send(topic, b"left open").get(30)
        writer(topic)
        kafka.produce(topic, [b"after"])
        assert read_all(config, topic).values == [b"after"]


def write_until_interrupted(shard, topic, name, confirmed):
    with pytest.raises(Interrupted):  # noqa: PT012
        for number in range(10**6):
            value = b"%d-%d" % (name, number)
            shard.write(records(topic, [value] * 3) + records(topic, [value] * 3, 1))
            confirmed.append(value)


def assert_whole_transactions(config, topic, confirmed):
    batches = read_all(config, topic).batches
    first, second = ([v for b in batches if b.partition.number == n for v in b.values] for n in (0, 1))
    assert first == second == [value for value in dict.fromkeys(first) for _ in range(3)]
    assert set(confirmed) <= set(first)
    return first[::3]


def test_writers_that_are_fenced_at_work_leave_whole_transactions(kafka, config, writer):
    topic, confirmed = kafka.create_topic(partitions=2), []
    with ThreadPoolExecutor() as pool:
        runs = []
        for name in range(6):
            runs.append(pool.submit(write_until_interrupted, writer(topic), topic, name, confirmed))
            wait_until(lambda name=name: b"%d-2" % name in confirmed, interval=0.003)
        writer(topic)
        for run in runs:
            run.result()
    names = [value[:1] for value in assert_whole_transactions(config, topic, confirmed)]
    assert names == sorted(names)


def test_many_writers_work_at_once_and_leave_no_threads(kafka, config):
    topic = kafka.create_topic()
    before = threads()

    def work(shard):
        with closing(shard):
            return [shard.write(records(topic, [b"value"]))[Partition(topic, 0)] for _ in range(5)]

    with ThreadPoolExecutor(13) as pool:
        shards = [open_writer(config, f"{topic}-{number}") for number in range(13)]
        ends = [end for each in pool.map(work, shards) for end in each]
    wait_until(lambda: threads() <= before)
    offsets = [offset for batch in committed(config, topic, 65).batches for offset in batch.offsets]
    assert sorted(ends) == [offset + 1 for offset in offsets]


@pytest.mark.slow
def test_opening_without_a_broker_fails_and_leaves_no_threads(config):
    before = threads()
    with pytest.raises(Unreachable, match="does not answer"):
        open_writer(config.model_copy(update={"bootstrap_servers": f"127.0.0.1:{free_port()}"}), "shard")
    wait_until(lambda: threads() <= before)


@pytest.mark.slow
def test_a_missing_topic_is_not_created(kafka, writer, library):
    topic = f"absent-{library}"
    with pytest.raises(Interrupted):
        writer(topic).write(records(topic, [b"value"]))
    with kafka.admin() as admin:
        assert topic not in admin.list_topics()


@pytest.mark.slow
def test_an_idle_writer_outlasts_a_restart(faulty_kafka, config, writer):
    topic = faulty_kafka.create_topic()
    shard = writer(topic)
    shard.write(records(topic, [b"before"]))
    faulty_kafka.restart()
    shard.write(records(topic, [b"after"]))
    assert committed(config, topic, 2).values == [b"before", b"after"]


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["kill", "freeze"])
def test_a_write_ends_when_the_broker_fails_under_it(faulty_kafka, config, writer, fault):
    topic, confirmed = faulty_kafka.create_topic(partitions=2), []
    before = threads()
    with ThreadPoolExecutor() as pool, closing(open_writer(config, topic)) as shard:
        run = pool.submit(write_until_interrupted, shard, topic, 0, confirmed)
        wait_until(lambda: len(confirmed) > 20)
        getattr(faulty_kafka, fault)()
        run.result(30)
    wait_until(lambda: threads() <= before)
    faulty_kafka.thaw()
    faulty_kafka.start()
    writer(topic)
    assert len(assert_whole_transactions(config, topic, confirmed)) <= len(confirmed) + 1
