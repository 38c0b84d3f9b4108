"""Requests to leaders and coordinators, within a deadline."""

import math
import time
from collections.abc import Collection, Mapping
from concurrent.futures import Future
from typing import Any, NamedTuple

from kafka import errors
from kafka.protocol.metadata import FindCoordinatorRequest, MetadataRequest

from monitor.config.kafka import KafkaConfig
from monitor.kafka.client import TIMEOUT, AccessDenied, Partition, Unreachable, unreachable
from monitor.kafka.python.client import PythonClient, _address, _by_topic
from monitor.kafka.python.link import Link

GROUP, TRANSACTION = 0, 1  # the kinds of coordinator

by_topic = _by_topic


class Sent(NamedTuple):
    purpose: str
    address: str
    response: Future[Any]


class BrokerError(Exception):
    def __init__(self, code: int, reason: str | None = None) -> None:
        self.code = code
        self.kind = errors.for_code(code)
        super().__init__(f"{self.kind.message}: {reason}" if reason else self.kind.message)


def check(code: int, reason: str | None = None) -> None:
    if code:
        raise BrokerError(code, reason)


class Brokers(PythonClient):
    """For one thread."""

    def __init__(self, config: KafkaConfig) -> None:
        super().__init__(config, headers=False)
        self._deadline = math.inf
        self._was_refused = False

    def limit(self, seconds: float) -> None:
        """Give all requests from now on this long together."""
        self._deadline = time.monotonic() + seconds

    @property
    def remaining(self) -> float:
        return max(self._deadline - time.monotonic(), 0)

    def coordinator(self, kind: int, key: str) -> str:
        found = self._ask_any("ask", FindCoordinatorRequest, key=key, key_type=kind, max_version=3)
        check(found.error_code)
        return _address(found)

    def controller(self) -> str:
        cluster = self._ask_any("ask", MetadataRequest, topics=[], allow_auto_topic_creation=False)
        for broker in cluster.brokers:
            if broker.node_id == cluster.controller_id:
                return _address(broker)
        raise Unreachable("Kafka has no controller")

    def leaders(self, partitions: Collection[Partition]) -> Mapping[str, list[Partition]]:
        """The partitions by the address that `describe` last gave for their leader."""
        if any(partition not in self._leaders for partition in partitions):
            self.describe({partition.topic for partition in partitions})
        for partition in partitions:
            if partition not in self._leaders:
                raise Unreachable(f"{partition} does not exist or has no leader")
        return self._by_leader(partitions)

    def forget_leaders(self) -> None:
        self._leaders = {}

    def send(self, address: str, request: Any, purpose: str = "ask") -> Sent:
        """Each purpose has a connection of its own."""
        return Sent(purpose, address, self._link(purpose, address).send(request))

    def receive(self, sent: Sent, timeout: float = TIMEOUT) -> Any:
        return self._result(*sent, timeout)

    def ask(self, address: str, request: Any) -> Any:
        return self.receive(self.send(address, request))

    def _link(self, purpose: str, address: str) -> Link:
        if not self.remaining:
            raise unreachable(address, "timed out")
        return super()._link(purpose, address)

    def _result(self, purpose: str, address: str, response: Future[Any], timeout: float = TIMEOUT) -> Any:
        try:
            result = super()._result(purpose, address, response, min(timeout, self.remaining))
        except AccessDenied as refusal:
            if self._was_refused:
                raise
            # A broker that goes down during a login looks like one that refuses it, but only once.
            self._was_refused = True
            raise Unreachable(str(refusal)) from None
        self._was_refused = False
        return result
