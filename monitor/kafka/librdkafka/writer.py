"""Transactions on librdkafka's producer."""

import contextlib
import threading
import time
from collections.abc import Sequence
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Producer

from monitor.config.kafka import KafkaConfig
from monitor.kafka import credentials
from monitor.kafka.client import MAX_MESSAGE_BYTES, TIMEOUT, Partition, Unreachable
from monitor.kafka.cluster import BATCH_BYTES, TRANSACTION_TIMEOUT, Outgoing, denied, interrupted, not_opened
from monitor.kafka.librdkafka.client import LibrdkafkaClient
from monitor.kafka.librdkafka.options import connection_options
from monitor.kafka.writer import BaseWriter

ASK_WHY_AFTER = 1.0  # seconds
PRODUCER_OPTIONS = {
    "transaction.timeout.ms": TRANSACTION_TIMEOUT * 1000,
    "linger.ms": 5,  # a commit does not wait for it
    "batch.size": BATCH_BYTES,
    "message.max.bytes": MAX_MESSAGE_BYTES,
    "queue.buffering.max.messages": 0,  # no limit
    "retry.backoff.ms": 5,
    "retry.backoff.max.ms": 250,
    "socket.nagle.disable": True,
}


class LibrdkafkaWriter(BaseWriter):
    def __init__(self, config: KafkaConfig, transactional_id: str) -> None:
        super().__init__(transactional_id)
        self._known_topics: set[str] = set()
        deadline = time.monotonic() + TRANSACTION_TIMEOUT
        if config.sasl and config.sasl.token_url:
            credentials.oauth_token(config.sasl)  # librdkafka would bury the reason for a failure
        options = connection_options(config) | PRODUCER_OPTIONS | {"transactional.id": transactional_id}
        self._producer: Any = None
        try:
            self._producer = Producer(options)
            self._fence_others(config, deadline)
        except BaseException as failure:
            self.close()  # or it would go on trying, and one day fence the shard's rightful owner
            if isinstance(failure, KafkaException):
                error = failure.args[0]
                self._check_access(error)
                raise not_opened(transactional_id, error.code(), error.str()) from None
            raise

    def _fence_others(self, config: KafkaConfig, deadline: float) -> None:
        try:
            self._producer.init_transactions(ASK_WHY_AFTER)
        except KafkaException as failure:
            if not failure.args[0].retriable():
                raise
            # The producer waits and retries without saying why, so a client asks.
            with contextlib.closing(LibrdkafkaClient(config, headers=False)) as client:
                client.describe([])
            self._producer.init_transactions(_until(deadline))

    def _transact(self, records: Sequence[Outgoing]) -> dict[Partition, int]:
        deadline = time.monotonic() + TRANSACTION_TIMEOUT
        last = {record.partition: index for index, record in enumerate(records)}
        reports: list[Any] = []

        def report(_: object, message: Any) -> None:
            reports.append(message)

        try:
            self._producer.poll(0)  # renews a token
            self._look_up({partition.topic for partition in last} - self._known_topics, deadline)
            self._producer.begin_transaction()
            for index, (partition, key, value) in enumerate(records):
                # Any record that fails makes the commit fail, so only the last ones need a report.
                options = {"on_delivery": report} if last[partition] == index else {}
                self._producer.produce(partition.topic, value, key, partition.number, **options)
            self._producer.commit_transaction(_until(deadline))
        except KafkaException as failure:
            raise self._explain(failure.args[0], {partition.topic for partition in last}) from None
        except (BufferError, SystemError, Unreachable) as failure:
            raise interrupted(self._id, failure) from None
        ends = {
            Partition(m.topic(), m.partition()): m.offset() + 1 for m in reports if m.offset() is not None
        }
        if ends.keys() != last.keys():
            raise interrupted(self._id, "the broker did not say where the records are")
        return ends

    def _look_up(self, topics: set[str], deadline: float) -> None:
        """Left to itself, the producer looks for a new topic only once a second."""
        for topic in topics:
            found = self._producer.list_topics(topic, min(_until(deadline), 2 * TIMEOUT)).topics[topic]
            if found.error and found.error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
                raise denied(f"the topic {topic}", "Write")
            self._known_topics.add(topic)

    def _explain(self, error: KafkaError, topics: set[str]) -> Exception:
        self._check_access(error)
        if error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            return denied(f"the topic {' or '.join(sorted(topics))}", "Write")
        return interrupted(self._id, error.str())

    def _check_access(self, error: KafkaError) -> None:
        if error.code() == KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED:
            raise denied(f"the transactional id {self._id}", "Write") from None

    def _disconnect(self) -> None:
        # Dropping the last reference ends the producer, which may wait for a name lookup. Its `close`
        # would first wait for the broker.
        held, self._producer = [self._producer], None
        threading.Thread(target=held.clear, name="kafka-close", daemon=True).start()


def _until(deadline: float) -> float:
    return max(deadline - time.monotonic(), 0.001)
