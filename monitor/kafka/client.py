"""The narrow interface that each Kafka library implements."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from monitor.errors import Failure, UserError

TIMEOUT = 5  # seconds that a broker gets to answer a question
DELIVERY_TIMEOUT = 20  # and to take a record
EARLIEST, LATEST = -2, -1  # what Kafka's protocol takes in place of a time
MAX_MESSAGE_BYTES = 128 << 20  # a producer's batch, compressed or not

Headers = list[tuple[str, bytes | None]]


class Unreachable(Failure):
    """The cluster did not answer. Trying again may help."""


class AccessDenied(UserError):
    """Credentials, certificates or permissions are wrong. Waiting will not help."""


class Partition(NamedTuple):
    topic: str
    number: int

    def __str__(self) -> str:
        return f"{self.topic}[{self.number}]"


class Topic(NamedTuple):
    id: str | None  # brokers before 2.8 have none
    partitions: list[Partition]


class Cursor(NamedTuple):
    """Where to read a partition next. An offset means nothing in another topic of the same name."""

    offset: int
    topic_id: str | None


@dataclass(frozen=True, eq=False, repr=False)
class Batch:
    """Records of one partition, in order, as columns."""

    partition: Partition
    values: list[bytes]  # a null value is empty
    keys: list[bytes | None]
    times: NDArray[np.int64]  # epoch milliseconds; -1 where the producer set none
    offsets: NDArray[np.int64]
    headers: list[Headers] | None  # on request

    @property
    def topic(self) -> str:
        return self.partition.topic

    @cached_property
    def size(self) -> int:
        """Roughly the bytes of memory that it takes."""
        return sum(map(len, self.values)) + 150 * len(self)

    def __len__(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        return f"<{len(self)} records of {self.partition}>"  # values describe people

    def filter(self, keep: NDArray[np.bool_]) -> "Batch":
        if keep.all():
            return self
        rows = np.flatnonzero(keep).tolist()
        return Batch(
            self.partition,
            [self.values[row] for row in rows],
            [self.keys[row] for row in rows],
            self.times[keep],
            self.offsets[keep],
            None if self.headers is None else [self.headers[row] for row in rows],
        )


class Fetched(NamedTuple):
    """One step along a partition: records, or offsets that hold none to deliver, or a problem."""

    partition: Partition
    next_offset: int
    batch: Batch | None = None
    problem: Literal["corrupt", "oversized", "out_of_range"] | None = None


class Client(Protocol):
    """Any method may raise AccessDenied, and all but `fetch` Unreachable.

    Three threads may use a client at once: one to fetch, one to commit, and one for the rest.
    """

    def describe(self, topics: Collection[str]) -> dict[str, Topic]:
        """Those of the topics that exist. None is created."""

    def offsets(self, partitions: Collection[Partition], at: int) -> dict[Partition, int]:
        """The offsets at EARLIEST, LATEST (committed) or a time: -1 if no record is that late.

        A partition whose leader gives no answer is left out.
        """

    def fetch(self, cursors: Mapping[Partition, Cursor], timeout: float) -> list[Fetched]:
        """Committed records from these described partitions. Never waits much longer than `timeout`."""

    def commit(self, offsets: Mapping[Partition, int]) -> None:
        """Publish next offsets under the configured group."""

    def close(self) -> None: ...


class Sender(Protocol):
    """A library's producer, for one thread."""

    def send(
        self, topic: str, value: bytes, key: bytes | None, time: int | None, headers: Headers | None
    ) -> None:
        """Queue a record."""

    def flush(self) -> list[str]:
        """Wait for what is queued, and return the error of each record that was not written."""

    def close(self) -> None: ...


def unreachable(address: str, cause: object) -> Unreachable:
    return Unreachable(
        f"Kafka at {address} does not answer ({cause}). If it is running, check that "
        "kafka.bootstrap_servers, kafka.tls and kafka.sasl match its listener."
    )


def login_refused(cause: object) -> AccessDenied:
    return AccessDenied(f"Kafka refused the login ({cause}). Check kafka.sasl.")


def tls_refused(cause: object) -> AccessDenied:
    return AccessDenied(f"TLS with Kafka failed ({cause}). Check kafka.tls: ca_file, cert_file and key_file.")


def not_authorized(resource: str) -> AccessDenied:
    return AccessDenied(f"Kafka denies access to {resource}. Grant this user Describe and Read on it.")
