import json
import random
import time
import uuid

import confluent_kafka
import pytest
from kafka import TopicPartition
from kafka.errors import CoordinatorNotAvailableError

from monitor.kafka import Partition
from tests.kafka.reading import Recorder, numbered, read_all
from tests.services import wait_until


def test_columns_equal_what_was_written(kafka, config):
    topic, rng = kafka.create_topic(partitions=3), random.Random(1)
    written = {number: [] for number in range(3)}
    with kafka.producer(linger_ms=20, batch_size=200_000) as producer:
        for _ in range(600):
            value = rng.choice([None, b"", *(rng.randbytes(size) for size in (1, 57, 64, 300, 8190, 20_000))])
            key = rng.choice([None, b"", rng.randbytes(36), rng.randbytes(200)])
            headers = rng.choice([[], [("ce_id", b"7"), ("größe", b"")]])
            stamp, number = rng.choice([1, 1_700_000_000_000, 4_000_000_000_000]), rng.randrange(3)
            if value is not None or key is not None:
                producer.send(topic, value, key, headers, number, stamp)
                written[number].append((value or b"", key, stamp, len(written[number]), headers))
    read = {number: [] for number in range(3)}
    for batch in read_all(config, topic, headers=True).batches:
        assert batch.topic == topic
        columns = (batch.values, batch.keys, batch.times.tolist(), batch.offsets.tolist(), batch.headers)
        read[batch.partition.number] += zip(*columns, strict=True)
    assert read == written


def test_all_codecs_from_both_kinds_of_producer(kafka, config):
    topic, expected = kafka.create_topic(), []
    for codec in ("gzip", "snappy", "lz4", "zstd"):
        values = [value * 20 for value in numbered(500, len(expected))]
        with kafka.producer(compression_type=codec, linger_ms=20, batch_size=200_000) as producer:
            for value in values:
                producer.send(topic, value)
        other = confluent_kafka.Producer(
            {"bootstrap.servers": config.bootstrap_servers, "compression.type": codec}
        )
        for value in values:
            other.produce(topic, value)
        other.flush()
        expected += values * 2
    assert read_all(config, topic).values == expected


def test_a_ten_megabyte_record_and_broker_timestamps(kafka, config):
    topic = kafka.create_topic(configs={"message.timestamp.type": "LogAppendTime"})
    values, before = [b"small", b"x" * 10_000_000, b"after"], time.time() * 1000 - 1
    with kafka.producer(max_request_size=20_000_000) as producer:
        for value in values:
            producer.send(topic, value, timestamp_ms=5)
    reader = read_all(config, topic)
    assert reader.values == values
    assert all((batch.times >= before).all() for batch in reader.batches)


def test_goes_on_from_a_checkpoint_in_the_middle_of_a_batch(kafka, config):
    topic = kafka.create_topic()
    kafka.produce(topic, numbered(100))
    checkpoint = json.loads(json.dumps(read_all(config, topic).checkpoint()))
    with kafka.admin() as admin:
        topic_id = uuid.UUID(str(admin.describe_topics([topic])[0]["topic_id"])).hex
    assert checkpoint == {topic: {"id": topic_id, "offsets": {"0": 100}}}

    checkpoint[topic]["offsets"]["0"] = 37
    checkpoint["no-longer-read"] = {"id": None, "offsets": {"0": 5}}
    reader = read_all(config, topic, checkpoint)
    assert (reader.values, reader.gaps) == (numbered(63, 37), [])
    assert reader.checkpoint()["no-longer-read"] == checkpoint["no-longer-read"]


def test_only_committed_transactions_are_delivered(kafka, config):
    topic = kafka.create_topic()
    with (
        kafka.producer(transactional_id=f"{topic}-a") as a,
        kafka.producer(transactional_id=f"{topic}-b") as b,
    ):

        def write(producer, value):
            producer.send(topic, value).get()

        for producer in (a, b):
            producer.init_transactions()
            producer.begin_transaction()
        write(a, b"aborted")
        write(b, b"first")
        write(a, b"aborted")
        a.abort_transaction()
        b.commit_transaction()
        a.begin_transaction()
        write(a, b"second")
        a.commit_transaction()
        b.begin_transaction()
        write(b, b"open, then aborted")
        with Recorder(config, [topic]) as reader:
            assert reader.until_caught_up(2).values == [b"first", b"second"]
            b.abort_transaction()
            reader.until(
                lambda: reader.checkpoint()[topic]["offsets"] == {"0": 9} and reader.status().caught_up
            )
            assert (reader.values, reader.gaps) == ([b"first", b"second"], [])


def test_a_paused_partition_keeps_its_place_and_shows_its_lag(kafka, config):
    topic = kafka.create_topic(partitions=2)
    held, flowing = Partition(topic, 0), Partition(topic, 1)
    kafka.produce(topic, numbered(30), partition=0)
    kafka.produce(topic, numbered(5, 100), partition=1)
    began = time.time() * 1000 - 1
    with Recorder(config, [topic]) as reader:
        reader.pause([held])
        reader.until(lambda: len(reader.values) == 5)
        status = reader.status()
        assert not status.caught_up
        assert vars(status.partitions[held]) == {
            "state": "behind",
            "lag": 30,
            "read_through": None,
            "paused": True,
        }
        assert status.partitions[flowing].state == "caught_up"
        assert status.partitions[flowing].read_through >= began
        assert reader.checkpoint()[topic]["offsets"] == {"0": 0, "1": 5}
        reader.resume([held])
        assert reader.until_caught_up().values == numbered(5, 100) + numbered(30)


def test_pausing_at_random_loses_and_repeats_nothing(kafka, config, monkeypatch):
    monkeypatch.setattr("monitor.kafka.reader.PAUSED_BYTES", 100_000)
    topic, rng = kafka.create_topic(partitions=4), random.Random(2)
    values = [value * 400 for value in numbered(800)]
    partitions = [Partition(topic, number) for number in range(4)]
    for partition in partitions:
        kafka.produce(topic, values, partition=partition.number)
    with Recorder(config, [topic]) as reader:

        def shuffle():
            reader.resume()
            reader.pause(rng.sample(partitions, 3))
            return reader.status().caught_up

        reader.until(shuffle)
    for partition in partitions:
        assert [
            value for batch in reader.batches if batch.partition == partition for value in batch.values
        ] == values


def test_waits_for_a_missing_topic_without_creating_it_and_follows_new_partitions(kafka, config):
    topic = f"late-{uuid.uuid4().hex}"
    with Recorder(config, [topic]) as reader, kafka.admin() as admin:
        assert not reader.status().caught_up
        reader.until(lambda: reader.status().reachable)
        assert (reader.status().missing_topics, reader.status().caught_up) == ([topic], False)
        assert topic not in admin.list_topics()

        kafka.produce(kafka.create_topic(topic), [b"one"])
        reader.until_caught_up(1)
        admin.create_partitions({topic: 2})
        wait_until(lambda: len(admin.describe_topics([topic])[0]["partitions"]) == 2)
        kafka.produce(topic, [b"two"], partition=1)
        assert (reader.until_caught_up(2).values, reader.gaps) == ([b"one", b"two"], [])


def test_commits_show_in_lag_tools_but_do_not_steer_reading(kafka, config):
    topic = kafka.create_topic()
    config = config.model_copy(update={"group_id": f"{topic}-group"})
    kafka.produce(topic, numbered(10))
    with Recorder(config, [topic]) as reader, kafka.admin() as admin:
        reader.until_caught_up().commit()

        def committed():
            try:
                offsets = admin.list_group_offsets(config.group_id)[config.group_id]
            except CoordinatorNotAvailableError:  # a new broker has yet to choose one
                return None
            return {partition: each.offset for partition, each in offsets.items()}

        wait_until(lambda: committed() == {TopicPartition(topic, 0): 10})
    assert read_all(config, topic).values == numbered(10)


@pytest.mark.parametrize("library", ["kafka-python"])
def test_an_older_protocol_without_topic_ids(kafka, config):
    topic = kafka.create_topic()
    kafka.produce(topic, numbered(3))
    config = config.model_copy(update={"api_version": "2.3"})
    reader = read_all(config, topic, {topic: {"id": None, "offsets": {"0": 50}}})
    assert reader.values == numbered(3)
    assert [gap.reason for gap in reader.gaps] == ["recreated"]
    assert reader.checkpoint() == {topic: {"id": None, "offsets": {"0": 3}}}
