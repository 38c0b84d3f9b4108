"""Records that can never be read end in a reported gap, and cost nothing else."""

import pytest
from kafka import TopicPartition

from monitor.kafka import Gap, Partition
from tests.kafka.reading import Recorder, numbered, read_all


def write_batches(kafka, topic, batches, **options):
    with kafka.producer(linger_ms=5000, **options) as producer:
        for values in batches:
            for value in values:
                producer.send(topic, value)
            producer.flush()


def test_retention_passes_the_stored_offset(kafka, config):
    topic = kafka.create_topic()
    kafka.produce(topic, numbered(10))
    checkpoint = read_all(config, topic).checkpoint()
    kafka.produce(topic, numbered(90, 10))
    with kafka.admin() as admin:
        admin.delete_records({TopicPartition(topic, 0): 60})
    reader = read_all(config, topic, checkpoint)
    assert reader.values == numbered(40, 60)
    assert reader.gaps == [Gap(Partition(topic, 0), "retention", 10, 60)]
    assert reader.gaps[0].lost == 50
    assert read_all(config, topic).gaps == []  # a first start has lost nothing


def test_a_topic_is_deleted_and_made_again(kafka, config):
    topic = kafka.create_topic()
    kafka.produce(topic, numbered(10))
    with Recorder(config, [topic]) as running:
        checkpoint = running.until_caught_up().checkpoint()
        kafka.delete_topic(topic)
        running.until(lambda: running.status().missing_topics)
        assert running.status().partitions[Partition(topic, 0)].state == "unknown"
        kafka.produce(kafka.create_topic(topic), numbered(25, 100))  # more than the stored offset
        assert running.until_caught_up(35).values == numbered(10) + numbered(25, 100)
    restarted = read_all(config, topic, checkpoint)
    assert restarted.values == numbered(25, 100)
    assert running.gaps == restarted.gaps == [Gap(Partition(topic, 0), "recreated", 10, 0)]
    assert running.checkpoint() == restarted.checkpoint() != checkpoint


def test_a_topic_is_replaced_between_two_looks(kafka, config):
    topic = kafka.create_topic()
    kafka.produce(topic, numbered(10))
    with Recorder(config, [topic]) as reader:
        reader.until_caught_up()
        kafka.delete_topic(topic)
        kafka.produce(kafka.create_topic(topic), numbered(25, 100))
        reader.until(lambda: reader.gaps).until_caught_up()
    assert reader.values == numbered(10) + numbered(25, 100)


def test_the_stored_offset_is_past_the_end(kafka, config):
    topic = kafka.create_topic()
    kafka.produce(topic, numbered(10))
    checkpoint = read_all(config, topic).checkpoint()
    checkpoint[topic]["offsets"]["0"] = 50
    with Recorder(config, [topic], checkpoint) as reader:
        reader.until(lambda: reader.gaps)
        kafka.produce(topic, [b"next"])
        assert reader.until_caught_up(1).values == [b"next"]
    assert reader.gaps == [Gap(Partition(topic, 0), "truncated", 50, 10)]


@pytest.mark.parametrize("damaged", [1, 2], ids=["middle", "last"])
def test_a_corrupt_record_costs_only_its_batch(kafka, config, damaged):
    topic = kafka.create_topic()
    batches = [numbered(10, start) for start in (0, 10, 20)]
    write_batches(kafka, topic, batches)
    with next((kafka.data / f"{topic}-0").glob("*.log")).open("r+b") as segment:
        segment.seek(segment.read().index(batches.pop(damaged)[4]))
        segment.write(b"rot")
    reader = read_all(config, topic)
    assert reader.values == batches[0] + batches[1]
    assert reader.gaps == [Gap(Partition(topic, 0), "corrupt", 10 * damaged, 10 * damaged + 10)]


@pytest.mark.parametrize("library", ["kafka-python"])
@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_a_batch_that_expands_past_the_limit(kafka, config, codec, monkeypatch):
    monkeypatch.setattr("monitor.kafka.python.compression.MAX_MESSAGE_BYTES", 100_000)
    topic = kafka.create_topic()
    write_batches(kafka, topic, [[b"before"], [b"0" * 500_000], [b"after"]], compression_type=codec)
    reader = read_all(config, topic)
    assert reader.values == [b"before", b"after"]
    assert reader.gaps == [Gap(Partition(topic, 0), "oversized", 1, 2)]
