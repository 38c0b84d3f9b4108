"""Chooses the configured library, and imports only that one."""

from importlib.util import find_spec

from monitor.config.kafka import KafkaConfig
from monitor.errors import UserError
from monitor.kafka.admin import TopicAdmin
from monitor.kafka.client import Client, Sender
from monitor.kafka.cluster import Admin, Membership, Writer
from monitor.kafka.credentials import check_credentials
from monitor.kafka.membership import GroupMembership, Member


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


def open_writer(config: KafkaConfig, transactional_id: str) -> Writer:
    """Returns once earlier writers of this id are fenced, and their last transaction is resolved.

    Raises Unreachable or AccessDenied within about 15 seconds.
    """
    _check(config)
    if config.client == "librdkafka":
        from monitor.kafka.librdkafka.writer import LibrdkafkaWriter

        return LibrdkafkaWriter(config, transactional_id)
    from monitor.kafka.python.writer import PythonWriter

    return PythonWriter(config, transactional_id)


def open_membership(config: KafkaConfig, group: str, topic: str, session: float) -> Membership:
    """Joins in the background, once the topic exists. `session` is the group's timeout in seconds."""
    _check(config)

    def join() -> Member:
        if config.client == "librdkafka":
            from monitor.kafka.librdkafka.member import LibrdkafkaMember

            return LibrdkafkaMember(config, group, topic, session)
        from monitor.kafka.python.member import PythonMember

        return PythonMember(config, group, topic, session)

    return GroupMembership(lambda: open_client(config), join, topic, session)


def open_admin(config: KafkaConfig) -> Admin:
    """An admin that connects when first used."""
    _check(config)
    if config.client == "librdkafka":
        from monitor.kafka.librdkafka.admin import LibrdkafkaAdminRequests

        return TopicAdmin(LibrdkafkaAdminRequests(config))
    from monitor.kafka.python.admin import PythonAdminRequests

    return TopicAdmin(PythonAdminRequests(config))


def _check(config: KafkaConfig) -> None:
    if config.client == "librdkafka" and not find_spec("confluent_kafka"):
        raise UserError(
            "kafka.client is librdkafka, which is not installed. Run: pip install confluent-kafka"
        )
    check_credentials(config)
