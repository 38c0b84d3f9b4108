"""Chooses the configured library, and imports only that one."""

from importlib.util import find_spec

from monitor.config.kafka import KafkaConfig
from monitor.errors import UserError
from monitor.kafka.client import Client, Sender
from monitor.kafka.credentials import check_credentials


def open_client(config: KafkaConfig, *, headers: bool = False) -> Client:
    """A client that connects when first used. `headers` makes it deliver the records' headers."""
    _check(config)
    if config.client == "librdkafka":
        from monitor.kafka.librdkafka.client import LibrdkafkaClient

        return LibrdkafkaClient(config, headers)
    from monitor.kafka.python.client import PythonClient

    return PythonClient(config, headers)


def open_sender(config: KafkaConfig, *, create_topics: bool) -> Sender:
    _check(config)
    if config.client == "librdkafka":
        from monitor.kafka.librdkafka.sender import LibrdkafkaSender

        return LibrdkafkaSender(config, create_topics)
    from monitor.kafka.python.sender import PythonSender

    return PythonSender(config, create_topics)


def _check(config: KafkaConfig) -> None:
    if config.client == "librdkafka" and not find_spec("confluent_kafka"):
        raise UserError(
            "kafka.client is librdkafka, which is not installed. Run: pip install confluent-kafka"
        )
    check_credentials(config)
