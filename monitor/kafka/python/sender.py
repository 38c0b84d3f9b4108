"""The producer on kafka-python."""

import contextlib
from typing import Any

from kafka import KafkaProducer
from kafka.errors import KafkaError

from monitor.config.kafka import KafkaConfig
from monitor.kafka.client import DELIVERY_TIMEOUT, MAX_MESSAGE_BYTES, TIMEOUT, Headers, unreachable
from monitor.kafka.python.link import connection_options


class PythonSender:
    def __init__(self, config: KafkaConfig, create_topics: bool) -> None:
        self._sent: list[Any] = []
        self._errors: list[str] = []
        self._refusals: dict[str, str] = {}  # by topic, so that its other records do not wait as well
        try:
            self._producer = KafkaProducer(
                bootstrap_servers=config.bootstrap_servers,
                linger_ms=20,
                batch_size=256 << 10,
                max_request_size=MAX_MESSAGE_BYTES,
                max_block_ms=TIMEOUT * 1000,
                request_timeout_ms=2 * TIMEOUT * 1000,
                delivery_timeout_ms=DELIVERY_TIMEOUT * 1000,
                metrics_enabled=False,
                **connection_options(config),
            )
        except KafkaError as error:
            raise unreachable(config.bootstrap_servers, error) from None
        # The constructor takes an option of this name, but does not pass it on.
        self._producer._metadata.config["allow_auto_create_topics"] = create_topics

    def send(
        self, topic: str, value: bytes, key: bytes | None, time: int | None, headers: Headers | None
    ) -> None:
        if topic not in self._refusals:
            try:
                filled = [(name, text or b"") for name, text in headers or ()]  # it takes no null header
                self._sent.append(self._producer.send(topic, value, key, filled, timestamp_ms=time))
                return
            except KafkaError as error:
                self._refusals[topic] = str(error)
        self._errors.append(self._refusals[topic])

    def flush(self) -> list[str]:
        with contextlib.suppress(KafkaError):
            self._producer.flush(DELIVERY_TIMEOUT)
        errors = self._errors + [
            str(sent.exception or "timed out") for sent in self._sent if not sent.succeeded()
        ]
        self._sent, self._errors, self._refusals = [], [], {}
        return errors

    def close(self) -> None:
        with contextlib.suppress(KafkaError):
            self._producer.close(timeout=0)
