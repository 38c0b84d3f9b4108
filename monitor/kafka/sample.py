"""One-off reads of a topic's recent records, or of a span of time. They commit nothing."""

import contextlib
import logging
import time
from collections.abc import Iterator

import numpy as np

from monitor.config.kafka import KafkaConfig
from monitor.errors import Failure, UserError
from monitor.kafka.client import TIMEOUT, Batch, Client, Cursor, Partition, Unreachable
from monitor.kafka.libraries import open_client
from monitor.kafka.survey import Survey, take_survey

log = logging.getLogger(__name__)

PATIENCE = 3 * TIMEOUT  # seconds without progress


def read_recent(config: KafkaConfig, topic: str, count: int, *, headers: bool = False) -> list[Batch]:
    """The newest `count` records by record time, out of each partition's last `count`."""
    with contextlib.closing(open_client(config, headers=headers)) as client:
        survey = _survey(client, topic)
        newest: list[Batch] = []
        for partition in survey.ends:
            found, reach, end = 0, count, survey.ends[partition]
            # Transactions and compaction leave offsets without records, so one step back may not do.
            while found < count and end > survey.starts[partition]:
                start = max(end - reach, survey.starts[partition])
                batches = list(_read(client, survey, {partition: (start, end)}))
                found += sum(map(len, batches))
                newest = _newest(batches + newest, count)
                end, reach = start, reach * 2
        return newest


def read_between(
    config: KafkaConfig, topic: str, start_ms: int, end_ms: int | None = None, *, headers: bool = False
) -> Iterator[Batch]:
    """The records with start_ms <= record time < end_ms.

    Times need not rise along a partition, so it reads on to the topic's present end.
    """
    with contextlib.closing(open_client(config, headers=headers)) as client:
        survey = _survey(client, topic)
        starts = client.offsets(survey.ends, max(start_ms, 0))
        if starts.keys() != survey.ends.keys():
            raise Unreachable(f"Some partitions of {topic} do not answer")
        spans = {
            partition: (start, survey.ends[partition]) for partition, start in starts.items() if start >= 0
        }
        for batch in _read(client, survey, spans):
            inside = batch.times >= start_ms
            if end_ms is not None:
                inside &= batch.times < end_ms
            if inside.any():
                yield batch.filter(inside)


def _survey(client: Client, topic: str) -> Survey:
    deadline = time.monotonic() + TIMEOUT
    while True:
        survey = take_survey(client, [topic])
        if topic not in survey.topics:
            raise UserError(f"The topic {topic} does not exist")
        if len(survey.ends) == len(survey.topics[topic].partitions):
            return survey
        if time.monotonic() > deadline:
            raise Unreachable(f"Some partitions of {topic} have no leader that answers")
        time.sleep(0.2)


def _read(client: Client, survey: Survey, spans: dict[Partition, tuple[int, int]]) -> Iterator[Batch]:
    cursors = {p: Cursor(start, survey.topics[p.topic].id) for p, (start, _) in spans.items()}
    deadline = time.monotonic() + PATIENCE
    while cursors := {p: cursor for p, cursor in cursors.items() if cursor.offset < spans[p][1]}:
        steps = client.fetch(cursors, 0.25)
        for partition, next_offset, batch, problem in steps:
            if problem == "out_of_range":
                raise Failure(f"Records of {partition} were deleted while they were being read; try again")
            if problem:
                log.warning("Passed over a %s batch in %s, up to offset %d", problem, partition, next_offset)
            cursors[partition] = cursors[partition]._replace(offset=next_offset)
            if batch and (wanted := batch.filter(batch.offsets < spans[partition][1])):
                yield wanted
            deadline = time.monotonic() + PATIENCE
        if not steps:
            if time.monotonic() > deadline:
                raise Unreachable(f"Kafka has stopped sending records of {next(iter(cursors))}")
            client.describe(survey.topics)  # a leader may have moved


def _newest(batches: list[Batch], count: int) -> list[Batch]:
    if sum(map(len, batches)) <= count:
        return batches
    times = np.concatenate([batch.times for batch in batches])
    keep = np.zeros(len(times), np.bool_)
    keep[np.argsort(times, kind="stable")[-count:]] = True
    masks = np.split(keep, np.cumsum([len(batch) for batch in batches])[:-1])
    return [batch.filter(mask) for batch, mask in zip(batches, masks, strict=True) if mask.any()]
