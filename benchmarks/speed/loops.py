"""The yardsticks that do nothing with what they read."""

import json
from pathlib import Path

from kafka import KafkaConsumer, TopicPartition

from benchmarks.speed.timing import Stopwatch


def poll(broker, topics, partitions, events):
    with Stopwatch() as watch:
        consumer = KafkaConsumer(
            bootstrap_servers=broker, auto_offset_reset="earliest", max_poll_records=20_000
        )
        consumer.assign([TopicPartition(topic, number) for topic in topics for number in range(partitions)])
        while events > 0:
            events -= sum(map(len, consumer.poll(1000).values()))
    return watch.result()


def loads(predictions, labels):
    with Stopwatch() as watch:
        for path in (predictions, labels):
            with Path(path).open() as lines:
                for line in lines:
                    json.loads(line)
    return watch.result()
