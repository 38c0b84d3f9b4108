"""Administrative requests on librdkafka."""

import math
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import Any

from confluent_kafka import KafkaError, TopicPartition
from confluent_kafka.admin import ConfigResource, NewTopic, ResourceType  # type: ignore[attr-defined]

from monitor.config.kafka import KafkaConfig
from monitor.kafka.admin import Refused
from monitor.kafka.client import TIMEOUT, Partition, unreachable
from monitor.kafka.librdkafka.client import Key, LibrdkafkaClient

TIMEOUTS = {"request_timeout": TIMEOUT, "operation_timeout": TIMEOUT - 1}


class LibrdkafkaAdminRequests(LibrdkafkaClient):
    def __init__(self, config: KafkaConfig) -> None:
        super().__init__(config, headers=False)
        self._deadline = math.inf

    def limit(self, seconds: float) -> None:
        self._deadline = time.monotonic() + seconds

    def create_topic(self, topic: str, partitions: int, replication: int, configs: Mapping[str, str]) -> None:
        wanted = NewTopic(topic, partitions, replication, config=dict(configs))
        ((_, answer),) = self._answers(lambda admin: admin.create_topics([wanted], **TIMEOUTS))
        self._check(topic, answer)

    def describe_configs(self, topic: str) -> dict[str, str]:
        wanted = [ConfigResource(ResourceType.TOPIC, topic)]
        ((_, answer),) = self._answers(lambda admin: admin.describe_configs(wanted, request_timeout=TIMEOUT))
        self._check(topic, answer)
        return {name: entry.value for name, entry in answer.items() if entry.value is not None}

    def delete_records(self, offsets: Mapping[Partition, int]) -> None:
        wanted = [TopicPartition(*partition, offset) for partition, offset in offsets.items()]
        answers = self._answers(lambda admin: admin.delete_records(wanted, **TIMEOUTS))
        for part, answer in answers:
            self._check(part.topic, answer)
        if len(answers) < len(wanted):
            raise unreachable(self._config.bootstrap_servers, "a leader timed out")

    def _check(self, topic: str, answer: object) -> None:
        if isinstance(answer, KafkaError):
            if answer.code() < KafkaError.UNKNOWN:  # librdkafka's own errors
                raise unreachable(self._config.bootstrap_servers, answer.str())
            raise Refused(topic, answer.code(), answer.str())

    def _answers(self, ask: Callable[[Any], Mapping[Key, Future[Any]]]) -> list[tuple[Key, Any]]:
        if self._deadline - time.monotonic() < TIMEOUT - 1:  # it could take that long
            raise unreachable(self._config.bootstrap_servers, "timed out")
        return super()._answers(ask)
