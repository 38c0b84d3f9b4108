"""A member of a consumer group on librdkafka's consumer."""

import contextlib
import math
import time
from typing import Any

from confluent_kafka import Consumer, KafkaError

from monitor.config.kafka import KafkaConfig
from monitor.errors import Failure
from monitor.kafka.client import AccessDenied, Unreachable
from monitor.kafka.cluster import ASSIGNOR, HEARTBEAT_INTERVAL, denied
from monitor.kafka.librdkafka.client import LibrdkafkaClient
from monitor.kafka.librdkafka.options import connection_options
from monitor.kafka.membership import NOTHING, STEP, check_admission, cluster_answers
from monitor.kafka.python.brokers import Brokers
from monitor.kafka.python.member import leave


class LibrdkafkaMember:
    """Its callbacks hand the consumer none of the group's partitions, so it fetches nothing."""

    def __init__(self, config: KafkaConfig, group: str, topic: str, session: float) -> None:
        self._config = config
        self._group = group
        self._topic = topic
        self._session = session
        self._assigned: frozenset[int] | None = None
        self._lost = False
        self._outage_at = -math.inf
        self._errors: list[KafkaError] = []
        options = {
            "group.id": group,
            "group.protocol": "classic",
            "partition.assignment.strategy": ASSIGNOR,
            "session.timeout.ms": round(session * 1000),
            "max.poll.interval.ms": round(session * 2000) + 10_000,
            "heartbeat.interval.ms": round(HEARTBEAT_INTERVAL * 1000),
            "enable.auto.commit": False,
            "error_cb": self._errors.append,
        }
        self._consumer: Any = Consumer(connection_options(config) | options)
        self._consumer.subscribe([topic], on_assign=self._gain, on_revoke=self._give_up, on_lost=self._lose)

    def poll(self) -> frozenset[int] | None:
        try:
            message = self._consumer.poll(STEP)
        except (Unreachable, AccessDenied):  # from renewing a token, which it tries again
            message = None
        if message is not None and message.error():
            self._errors.append(message.error())
        while self._errors:
            self._note(self._errors.pop(0))
        if self._lost:
            self._lost = False
            # librdkafka also calls the assignment lost when all of Kafka was away for a session.
            after_outage = time.monotonic() - self._outage_at < self._session + HEARTBEAT_INTERVAL
            if not after_outage and cluster_answers(lambda: LibrdkafkaClient(self._config, headers=False)):
                return self._assigned or NOTHING
        return self._assigned

    def close(self) -> None:
        member_id = self._consumer.memberid()
        self._consumer.close()
        # librdkafka does not leave while it waits to join, and the group would then give shards to a
        # member that is gone (seen in 2.16). So kafka-python takes one more small job.
        with contextlib.closing(Brokers(self._config)) as brokers:
            leave(brokers, self._group, member_id)

    def _note(self, error: KafkaError) -> None:
        check_admission(self._group, error.code())
        if error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            raise denied(f"the topic {self._topic}", "Describe")
        if error.code() == KafkaError._ALL_BROKERS_DOWN:
            self._outage_at = time.monotonic()
        elif error.code() in (KafkaError._AUTHENTICATION, KafkaError._SSL) and self._assigned is None:
            raise Unreachable(error.str())  # a new consumer reads the credentials again
        elif error.fatal() or error.code() == KafkaError._FATAL:
            raise Failure(error.str())

    def _gain(self, consumer: Any, partitions: list[Any]) -> None:
        self._assigned = (self._assigned or NOTHING) | {each.partition for each in partitions}
        consumer.incremental_assign([])

    def _give_up(self, consumer: Any, partitions: list[Any]) -> None:
        self._assigned = (self._assigned or NOTHING) - {each.partition for each in partitions}
        consumer.incremental_unassign([])

    def _lose(self, consumer: Any, _: list[Any]) -> None:
        self._assigned, self._lost = None, True
        consumer.incremental_unassign([])
