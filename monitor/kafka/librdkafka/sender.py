"""The producer on librdkafka."""

from typing import Any

from confluent_kafka import KafkaException, Producer

from monitor.config.kafka import KafkaConfig
from monitor.kafka.client import DELIVERY_TIMEOUT, MAX_MESSAGE_BYTES, TIMEOUT, Headers
from monitor.kafka.librdkafka.options import connection_options


class LibrdkafkaSender:
    def __init__(self, config: KafkaConfig, create_topics: bool) -> None:
        errors: list[str] = []
        self._errors = errors
        options = {
            "allow.auto.create.topics": create_topics,
            "enable.idempotence": True,
            "partitioner": "murmur2_random",  # as Java's producer and kafka-python do
            "linger.ms": 20,
            "batch.size": 256 << 10,
            "message.max.bytes": MAX_MESSAGE_BYTES,
            "message.timeout.ms": DELIVERY_TIMEOUT * 1000,
            "topic.metadata.propagation.max.ms": TIMEOUT * 1000,
            "delivery.report.only.error": True,
            "on_delivery": lambda error, _: errors.append(error.str()),
        }
        self._producer: Any = Producer(connection_options(config) | options)

    def send(
        self, topic: str, value: bytes, key: bytes | None, time: int | None, headers: Headers | None
    ) -> None:
        try:
            self._producer.produce(topic, value, key, timestamp=time or 0, headers=headers)
        except (KafkaException, BufferError) as error:
            self._errors.append(str(error))

    def flush(self) -> list[str]:
        self._producer.flush()  # ends by the messages' timeout
        errors = self._errors.copy()
        self._errors.clear()
        return errors

    def close(self) -> None:
        self._producer.purge(blocking=False)
