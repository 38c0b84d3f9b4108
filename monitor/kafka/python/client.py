"""Asks the brokers about topics and offsets, and fetches from each partition's leader."""

import threading
import time
import uuid
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any, NamedTuple

from kafka import errors
from kafka.protocol.consumer import FetchRequest, ListOffsetsRequest, OffsetCommitRequest
from kafka.protocol.metadata import FindCoordinatorRequest, MetadataRequest

from monitor.config.kafka import KafkaConfig
from monitor.kafka.client import (
    TIMEOUT,
    AccessDenied,
    Cursor,
    Fetched,
    Partition,
    Topic,
    Unreachable,
    not_authorized,
    unreachable,
)
from monitor.kafka.python.link import FETCH_TIMEOUT, Link
from monitor.kafka.python.records import unpack

READ_COMMITTED = 1
RESPONSE_BYTES, PARTITION_BYTES = 4 << 20, 1 << 20
UNPACKED_BYTES = 32 << 20  # of one response; the rest is fetched again
RETRY_AFTER = 0.25  # seconds


class _Fetch(NamedTuple):
    response: Future[Any]
    cursors: dict[Partition, Cursor]
    sent: float


class PythonClient:
    def __init__(self, config: KafkaConfig, headers: bool) -> None:
        self._config = config
        self._headers = headers
        self._lock = threading.Lock()
        self._closed = False
        # A connection answers in order, so each purpose has its own: a waiting fetch delays no question.
        self._links: dict[tuple[str, str], Link] = {}
        self._brokers = config.bootstrap_servers.split(",")  # the one that last answered comes first
        self._leaders: dict[Partition, str] = {}
        self._fetches: dict[str, _Fetch] = {}
        self._retry_at: dict[str | Partition, float] = {}
        self._served_at: dict[Partition, float] = {}

    def describe(self, topics: Collection[str]) -> dict[str, Topic]:
        wanted = [MetadataRequest.MetadataRequestTopic(name=name) for name in topics]
        response = self._ask_any("ask", MetadataRequest, topics=wanted, allow_auto_topic_creation=False)
        addresses = {broker.node_id: _address(broker) for broker in response.brokers}
        bootstrap = self._config.bootstrap_servers.split(",")
        self._brokers = list(dict.fromkeys([self._brokers[0], *bootstrap, *addresses.values()]))
        found = {}
        leaders: dict[Partition, str] = {}
        for topic in response.topics:
            if topic.error_code == errors.TopicAuthorizationFailedError.errno:
                raise not_authorized(f"the topic {topic.name}")
            if topic.error_code:
                continue
            led_by = {
                Partition(topic.name, part.partition_index): part.leader_id for part in topic.partitions
            }
            topic_id = topic.topic_id if topic.topic_id and topic.topic_id.int else None
            found[topic.name] = Topic(topic_id and topic_id.hex, sorted(led_by))
            leaders |= {partition: addresses[node] for partition, node in led_by.items() if node in addresses}
        self._leaders = self._leaders | leaders
        return found

    def offsets(self, partitions: Collection[Partition], at: int) -> dict[Partition, int]:
        asked = {}
        for address, led in self._by_leader(partitions).items():
            topic_type = ListOffsetsRequest.ListOffsetsTopic
            entry = topic_type.ListOffsetsPartition
            topics = [
                topic_type(
                    name=name, partitions=[entry(partition_index=p.number, timestamp=at) for p in parts]
                )
                for name, parts in _by_topic(led).items()
            ]
            request = ListOffsetsRequest(
                replica_id=-1, isolation_level=READ_COMMITTED, topics=topics, min_version=2, max_version=7
            )
            asked[address] = self._link("ask", address).send(request)
        wait(asked.values(), TIMEOUT)
        found: dict[Partition, int] = {}
        failures = []
        for address, response in asked.items():
            try:
                for topic in self._result("ask", address, response, 0).topics:
                    answers = (part for part in topic.partitions if not part.error_code)
                    found |= {Partition(topic.name, part.partition_index): part.offset for part in answers}
            except Unreachable as failure:
                failures.append(failure)
        if failures and not found:
            raise failures[0]
        return found

    def commit(self, offsets: Mapping[Partition, int]) -> None:
        group = self._config.group_id
        coordinator = self._ask_any("commit", FindCoordinatorRequest, key=group, key_type=0, max_version=3)
        self._check_commit(coordinator.error_code)
        topic_type = OffsetCommitRequest.OffsetCommitRequestTopic
        entry = topic_type.OffsetCommitRequestPartition
        topics = [
            topic_type(
                name=name,
                partitions=[entry(partition_index=p.number, committed_offset=offsets[p]) for p in parts],
            )
            for name, parts in _by_topic(offsets).items()
        ]
        request = OffsetCommitRequest(
            group_id=group, generation_id_or_member_epoch=-1, member_id="", topics=topics, max_version=8
        )
        address = _address(coordinator)
        for topic in self._result("commit", address, self._link("commit", address).send(request)).topics:
            for part in topic.partitions:
                self._check_commit(part.error_code)

    def _check_commit(self, code: int) -> None:
        if code == errors.GroupAuthorizationFailedError.errno:
            raise not_authorized(f"the group {self._config.group_id}")
        if code:
            raise Unreachable(f"Kafka did not take the offsets ({errors.for_code(code).message})")

    def fetch(self, cursors: Mapping[Partition, Cursor], timeout: float) -> list[Fetched]:
        self._start_fetches(cursors)
        if self._fetches:
            responses = [fetch.response for fetch in self._fetches.values()]
            wait(responses, min(timeout, RETRY_AFTER), FIRST_COMPLETED)
        else:
            time.sleep(min(timeout, RETRY_AFTER))
        steps = []
        for address, fetch in list(self._fetches.items()):
            if fetch.response.done() or time.monotonic() - fetch.sent > FETCH_TIMEOUT:
                del self._fetches[address]
                still_wanted = {p: cursor for p, cursor in fetch.cursors.items() if cursors.get(p) == cursor}
                try:
                    response = self._result("fetch", address, fetch.response, 0)
                except (Unreachable, AccessDenied):  # `describe` and `offsets` report these
                    self._retry_at[address] = time.monotonic() + RETRY_AFTER
                else:
                    steps += self._unpack(response, still_wanted)
        # The brokers prepare the next responses while the caller works on these.
        moved = {step.partition: cursors[step.partition]._replace(offset=step.next_offset) for step in steps}
        self._start_fetches({**cursors, **moved})
        return steps

    def _start_fetches(self, cursors: Mapping[Partition, Cursor]) -> None:
        now = time.monotonic()
        # An idle fetch waits long; a busy one must not, or a resumed partition would wait behind it.
        busy = now - max(self._served_at.values(), default=-1e9) < 1
        # A response is limited in size, so whoever waited longest goes first.
        ready = [partition for partition in cursors if self._retry_at.get(partition, 0) <= now]
        ready.sort(key=lambda partition: self._served_at.get(partition, 0))
        for address, led in self._by_leader(ready).items():
            if address not in self._fetches and self._retry_at.get(address, 0) <= now:
                wanted = {partition: cursors[partition] for partition in led}
                request = _fetch_request(wanted, wait_ms=50 if busy else 500)
                self._fetches[address] = _Fetch(self._link("fetch", address).send(request), wanted, now)

    def _unpack(self, response: Any, cursors: Mapping[Partition, Cursor]) -> list[Fetched]:
        names = {cursor.topic_id: partition.topic for partition, cursor in cursors.items()}
        steps, room = [], UNPACKED_BYTES
        for topic in response.responses:
            name = topic.topic or names.get(topic.topic_id.hex, "")
            for data in topic.partitions:
                partition = Partition(name, data.partition_index)
                if (
                    partition in cursors
                    and room > 0
                    and (step := self._step(partition, cursors[partition], data))
                ):
                    steps.append(step)
                    room -= step.batch.size if step.batch else 0
        return steps

    def _step(self, partition: Partition, cursor: Cursor, data: Any) -> Fetched | None:
        if not data.error_code:
            aborted = [(each.first_offset, each.producer_id) for each in data.aborted_transactions or ()]
            step = unpack(partition, cursor.offset, data.records or b"", aborted, self._headers)
            if step:
                self._served_at[partition] = time.monotonic()
            return step
        if data.error_code == errors.CorruptRecordError.errno:
            return Fetched(partition, cursor.offset + 1, problem="corrupt")
        self._retry_at[partition] = time.monotonic() + RETRY_AFTER
        if data.error_code == errors.TopicAuthorizationFailedError.errno:
            raise not_authorized(f"the topic {partition.topic}")
        if data.error_code == errors.OffsetOutOfRangeError.errno:
            return Fetched(partition, cursor.offset, problem="out_of_range")
        return None  # the leader moved or the topic is gone; the next `describe` tells

    def close(self) -> None:
        with self._lock:
            self._closed = True
            while self._links:
                self._links.popitem()[1].close()

    def _by_leader(self, partitions: Iterable[Partition]) -> dict[str, list[Partition]]:
        led = defaultdict(list)
        for partition in partitions:
            if address := self._leaders.get(partition):
                led[address].append(partition)
        return led

    def _link(self, purpose: str, address: str) -> Link:
        with self._lock:
            if self._closed:
                raise Unreachable("the Kafka client is closed")
            if (purpose, address) not in self._links:
                self._links[purpose, address] = Link(self._config, address)
            return self._links[purpose, address]

    def _result(self, purpose: str, address: str, response: Future[Any], timeout: float = TIMEOUT) -> Any:
        try:
            return response.result(timeout)
        except (TimeoutError, Unreachable, AccessDenied) as failure:
            with self._lock:
                if link := self._links.pop((purpose, address), None):
                    link.close()
            if isinstance(failure, TimeoutError):
                raise unreachable(address, "timed out") from None
            raise

    def _ask_any(self, purpose: str, request_type: Any, **fields: Any) -> Any:
        failures = []
        for address in (brokers := self._brokers):
            try:
                response = self._result(
                    purpose, address, self._link(purpose, address).send(request_type(**fields))
                )
            except Unreachable as failure:
                failures.append(failure)
            else:
                self._brokers = list(dict.fromkeys([address, *brokers]))
                return response
        raise failures[0]


def _fetch_request(cursors: Mapping[Partition, Cursor], wait_ms: int) -> Any:
    entry = FetchRequest.FetchTopic.FetchPartition
    topics = []
    for name, partitions in _by_topic(cursors).items():
        topic_id = cursors[partitions[0]].topic_id
        entries = [
            entry(partition=p.number, fetch_offset=cursors[p].offset, partition_max_bytes=PARTITION_BYTES)
            for p in partitions
        ]
        topics.append(
            FetchRequest.FetchTopic(topic=name, topic_id=topic_id and uuid.UUID(topic_id), partitions=entries)
        )
    return FetchRequest(
        max_wait_ms=wait_ms,
        min_bytes=64 << 10 if wait_ms < 100 else 1,
        max_bytes=RESPONSE_BYTES,
        isolation_level=READ_COMMITTED,
        topics=topics,
        forgotten_topics_data=[],
        min_version=4,
        # From version 13 a fetch names the topic by id, so it cannot read a successor by mistake.
        max_version=13 if all(cursor.topic_id for cursor in cursors.values()) else 12,
    )


def _by_topic(partitions: Iterable[Partition]) -> dict[str, list[Partition]]:
    topics = defaultdict(list)
    for partition in partitions:
        topics[partition.topic].append(partition)
    return topics


def _address(broker: Any) -> str:
    return f"[{broker.host}]:{broker.port}" if ":" in broker.host else f"{broker.host}:{broker.port}"
