"""What a cluster of workers asks of Kafka: transactions, a group, and topics of its own.

The group only says who should run a shard. Safety comes from the shard's transactional id: whoever
opens a writer with it fences all who did so before.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from monitor.errors import Failure, UserError
from monitor.kafka.client import AccessDenied, Partition, Unreachable

TRANSACTION_TIMEOUT = 15  # seconds, after which the broker aborts a transaction and a writer gives up
ADMIN_TIMEOUT = 10
BATCH_BYTES = 900_000  # under the brokers' default limit; a larger record travels alone
HEARTBEAT_INTERVAL = 1.0  # seconds; a member hears of a rebalance no sooner
ASSIGNOR = "cooperative-sticky"
INVALID_TRANSACTION_TIMEOUT = 50  # an error code of Kafka's protocol


class Outgoing(NamedTuple):
    partition: Partition
    key: bytes | None
    value: bytes | None  # None is a tombstone


class Interrupted(Failure):
    """The writer was fenced, or the outcome of its transaction is unknown. Close it and open another."""


class Writer(Protocol):
    """For one thread at a time."""

    def write(self, records: Sequence[Outgoing]) -> dict[Partition, int]:
        """Commit the records in one transaction, in order within each partition.

        Returns for each partition the offset after its last record; the commit's marker comes later.
        Raises Interrupted or AccessDenied within about TRANSACTION_TIMEOUT, and from then on always
        Interrupted. Without records it asks the broker nothing, and so notices no fence.
        """

    def close(self) -> None:
        """Quick, and never raises."""


class Membership(Protocol):
    def owned(self) -> frozenset[int]:
        """The partition numbers now assigned. Never blocks.

        They are kept through a rebalance or an outage, and dropped once the member learns or must assume
        that it was evicted. A member that is not asked for two minutes leaves until it is asked again.
        Raises AccessDenied if the group may not be joined, and UserError if the broker refuses its terms.
        """

    def close(self) -> None:
        """Leave the group, so that others take over at once. Takes at most two seconds."""


class Admin(Protocol):
    """For one thread at a time.

    Methods raise Unreachable or AccessDenied within about ADMIN_TIMEOUT, and UserError with the broker's
    reason for a request that it refuses.
    """

    def create(
        self, topic: str, partitions: int, replication: int | None, configs: Mapping[str, str]
    ) -> None:
        """Return once the topic has leaders. One that exists is left as it is, whatever its shape.

        A `replication` of None is the broker's default.
        """

    def settings(self, topic: str) -> dict[str, str]:
        """The topic's effective configs."""

    def purge(self, offsets: Mapping[Partition, int]) -> None:
        """Delete the records before these offsets. Kafka refuses this for a topic that is only compacted."""

    def close(self) -> None: ...


def denied(resource: str, operations: str) -> AccessDenied:
    return AccessDenied(f"Kafka denies access to {resource}. Grant this user {operations} on it.")


def interrupted(transactional_id: str, cause: object) -> Interrupted:
    return Interrupted(f"A transaction of {transactional_id} was interrupted ({cause})")


def not_opened(transactional_id: str, code: int, cause: object) -> Unreachable | UserError:
    if code == INVALID_TRANSACTION_TIMEOUT:
        return UserError(
            f"Kafka refuses transactions of {TRANSACTION_TIMEOUT} s. Raise its transaction.max.timeout.ms."
        )
    return Unreachable(
        f"Kafka opens no transactions for {transactional_id} ({cause}). With fewer than three brokers, "
        "check their transaction.state.log.replication.factor and transaction.state.log.min.isr."
    )
