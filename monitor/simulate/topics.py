"""Sends a simulated stream to Kafka."""

from collections.abc import Iterable

import polars as pl

from monitor.config.events import Topics
from monitor.config.kafka import KafkaConfig
from monitor.kafka import Producer
from monitor.simulate.serialise import json_lines, with_ids


def send(
    kafka: KafkaConfig, topics: Topics, batches: Iterable[tuple[pl.DataFrame, pl.DataFrame]], seed: int
) -> int:
    """Return the number of events sent. Records carry simulated times, so a backlog reads as history."""
    sent = 0
    with Producer(kafka) as producer:
        for batch in batches:
            for topic, rows in zip((topics.predictions, topics.labels), batch, strict=True):
                if topic and rows.height:
                    events = with_ids(rows, seed)
                    keys = events["id"].cast(pl.Binary).to_list()
                    producer.send(topic, json_lines(events), keys, rows["time"].to_list())
                    sent += rows.height
            producer.flush()
    return sent
