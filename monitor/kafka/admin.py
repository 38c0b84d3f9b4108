"""Creates and tends the cluster's own topics, with either library."""

import time
from collections.abc import Callable, Mapping
from typing import Protocol, TypeVar

from monitor.errors import UserError
from monitor.kafka.client import LATEST, TIMEOUT, AccessDenied, Client, Partition, Unreachable, not_authorized
from monitor.kafka.cluster import ADMIN_TIMEOUT, denied

Result = TypeVar("Result")

# Error codes of Kafka's protocol
UNKNOWN_TOPIC, TOPIC_DENIED, CLUSTER_DENIED, TOPIC_EXISTS = 3, 29, 31, 36
# No topic or leader yet, another leader or controller, a timeout, too few replicas, a disk, a quota
PASSING = {UNKNOWN_TOPIC, 5, 6, 7, 8, 9, 13, 19, 41, 56, 89}


class Refused(Exception):
    """A broker's error code for one topic."""

    def __init__(self, topic: str, code: int, reason: str) -> None:
        super().__init__(reason)
        self.topic = topic
        self.code = code


class AdminRequests(Client, Protocol):
    """Single attempts, which may also raise Refused."""

    def create_topic(
        self, topic: str, partitions: int, replication: int, configs: Mapping[str, str]
    ) -> None: ...

    def describe_configs(self, topic: str) -> dict[str, str]: ...

    def delete_records(self, offsets: Mapping[Partition, int]) -> None: ...

    def limit(self, seconds: float) -> None:
        """Give all requests from now on this long together."""


def partitions_of(client: Client, topic: str, operations: str) -> list[Partition]:
    """Empty if there is no such topic. If it may not be seen, the error asks for these operations."""
    try:
        found = client.describe([topic])
    except AccessDenied as denial:
        if denial.args == not_authorized(f"the topic {topic}").args:
            raise denied(f"the topic {topic}", operations) from None
        raise
    return found[topic].partitions if topic in found else []


class TopicAdmin:
    def __init__(self, requests: AdminRequests) -> None:
        self._requests = requests

    def create(
        self, topic: str, partitions: int, replication: int | None, configs: Mapping[str, str]
    ) -> None:
        operations = "Describe and Create"
        created = False

        def attempt() -> None:
            nonlocal created
            found = partitions_of(self._requests, topic, operations)
            if not found and not created:
                try:
                    self._requests.create_topic(topic, partitions, replication or -1, configs)
                except Refused as refusal:
                    if refusal.code != TOPIC_EXISTS and not partitions_of(self._requests, topic, operations):
                        raise
                created = True
                found = partitions_of(self._requests, topic, operations)
            # A leader is named before it is ready, so each is asked.
            if not found or len(self._requests.offsets(found, LATEST)) < len(found):
                raise Unreachable(f"The topic {topic} has partitions without a leader")

        self._insist(attempt, "create", "Create")

    def settings(self, topic: str) -> dict[str, str]:
        return self._insist(lambda: self._requests.describe_configs(topic), "describe", "DescribeConfigs")

    def purge(self, offsets: Mapping[Partition, int]) -> None:
        def attempt() -> None:
            for topic in {partition.topic for partition in offsets}:
                if not partitions_of(self._requests, topic, "Delete"):
                    raise Refused(topic, UNKNOWN_TOPIC, "it does not exist")
            self._requests.delete_records(offsets)

        if offsets:
            self._insist(attempt, "delete records of", "Delete")

    def close(self) -> None:
        self._requests.close()

    def _insist(self, attempt: Callable[[], Result], verb: str, operation: str) -> Result:
        self._requests.limit(ADMIN_TIMEOUT)
        last_start = time.monotonic() + ADMIN_TIMEOUT - TIMEOUT
        while True:
            try:
                return attempt()
            except Unreachable:
                if time.monotonic() > last_start:
                    raise
            except Refused as refusal:
                if refusal.code in (TOPIC_DENIED, CLUSTER_DENIED):
                    raise denied(f"the topic {refusal.topic}", operation) from None
                if refusal.code not in PASSING or time.monotonic() > last_start:
                    lasting = refusal.code not in PASSING or refusal.code == UNKNOWN_TOPIC
                    raise (UserError if lasting else Unreachable)(
                        f"Kafka refused to {verb} the topic {refusal.topic}: {refusal}"
                    ) from None
            time.sleep(0.1)
