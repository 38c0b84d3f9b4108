"""Questions go through librdkafka's admin client, and fetches through its consumer."""

import itertools
import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import Future, wait
from operator import itemgetter
from typing import Any, TypeVar

import numpy as np
from confluent_kafka import (
    Consumer,
    ConsumerGroupTopicPartitions,
    IsolationLevel,
    KafkaError,
    KafkaException,
    Message,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]

from monitor.config.kafka import KafkaConfig
from monitor.kafka import credentials
from monitor.kafka.client import (
    EARLIEST,
    LATEST,
    MAX_MESSAGE_BYTES,
    TIMEOUT,
    AccessDenied,
    Batch,
    Cursor,
    Fetched,
    Partition,
    Topic,
    Unreachable,
    login_refused,
    not_authorized,
    tls_refused,
    unreachable,
)
from monitor.kafka.librdkafka.options import connection_options
from monitor.kafka.python.client import PythonClient

Key = TypeVar("Key")

CONSUMER_OPTIONS = {
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "auto.offset.reset": "error",
    "isolation.level": "read_committed",
    "check.crcs": True,
    "enable.partition.eof": True,  # tells the position past transaction markers
    "fetch.wait.max.ms": 100,
    "fetch.queue.backoff.ms": 10,
    "fetch.max.bytes": 4 << 20,
    "queued.max.messages.kbytes": 16 << 10,
    "receive.message.max.bytes": MAX_MESSAGE_BYTES,
    "topic.metadata.refresh.interval.ms": 10_000,
}
UNREADABLE = (
    KafkaError._BAD_MSG,
    KafkaError._BAD_COMPRESSION,
    KafkaError._NOT_IMPLEMENTED,
    KafkaError.INVALID_MSG,
)
TLS_REFUSALS = ("certificate verify failed", "alert certificate", "alert bad certificate", "alert unknown ca")


class LibrdkafkaClient:
    def __init__(self, config: KafkaConfig, headers: bool) -> None:
        self._config = config
        self._headers = headers
        self._lock = threading.Lock()
        self._admin: Any = None
        self._consumer: Any = None
        self._fetching: Any = None  # the consumer that the fetching thread has taken over
        self._renew_consumer = False
        self._refusal: AccessDenied | None = None
        self._last_error = "timed out"
        self._assigned: dict[Partition, Cursor] = {}
        # librdkafka does not say where an unreadable batch ends, so kafka-python takes that one step.
        self._stuck: dict[Partition, Cursor] = {}
        self._rescuer = PythonClient(config, headers)

    def describe(self, topics: Collection[str]) -> dict[str, Topic]:
        if not topics:
            self._answers(lambda admin: {0: admin.describe_cluster(request_timeout=TIMEOUT)})
            return {}
        wanted = TopicCollection(list(topics))
        found = {}
        for name, answer in self._answers(
            lambda admin: admin.describe_topics(wanted, request_timeout=TIMEOUT)
        ):
            if not isinstance(answer, KafkaError):
                halves = (
                    answer.topic_id.get_most_significant_bits(),
                    answer.topic_id.get_least_significant_bits(),
                )
                topic_id = "".join(f"{half % 2**64:016x}" for half in halves) if any(halves) else None
                found[name] = Topic(topic_id, sorted(Partition(name, part.id) for part in answer.partitions))
            elif answer.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
                raise not_authorized(f"the topic {name}")
            elif answer.code() < 0:  # librdkafka's own errors are negative
                raise unreachable(self._config.bootstrap_servers, answer.str())
        if self._stuck:
            self._rescuer.describe(topics)
        return found

    def offsets(self, partitions: Collection[Partition], at: int) -> dict[Partition, int]:
        if not partitions:
            return {}
        specs: Any = OffsetSpec
        spec = (
            specs.earliest()
            if at == EARLIEST
            else specs.latest()
            if at == LATEST
            else specs.for_timestamp(at)
        )
        wanted = {TopicPartition(*partition): spec for partition in partitions}
        answers = self._answers(
            lambda admin: admin.list_offsets(
                wanted, isolation_level=IsolationLevel.READ_COMMITTED, request_timeout=TIMEOUT
            )
        )
        return {
            Partition(part.topic, part.partition): answer.offset
            for part, answer in answers
            if not isinstance(answer, KafkaError)
        }

    def commit(self, offsets: Mapping[Partition, int]) -> None:
        positions = [TopicPartition(*partition, offset) for partition, offset in offsets.items()]
        group = [ConsumerGroupTopicPartitions(self._config.group_id or "", positions)]
        for _, answer in self._answers(
            lambda admin: admin.alter_consumer_group_offsets(group, request_timeout=TIMEOUT)
        ):
            errors = (
                [answer] if isinstance(answer, KafkaError) else [p.error for p in answer.topic_partitions]
            )
            for error in filter(None, errors):
                if error.code() == KafkaError.GROUP_AUTHORIZATION_FAILED:
                    raise not_authorized(f"the group {self._config.group_id}")
                raise Unreachable(f"Kafka did not take the offsets ({error.str()})")

    def _answers(self, ask: Callable[[Any], Mapping[Key, Future[Any]]]) -> list[tuple[Key, Any]]:
        """Each answer, or its KafkaError. Raises if there are only timeouts."""
        admin = self._connected_admin()
        futures = ask(admin)
        deadline = time.monotonic() + TIMEOUT + 0.5
        while True:
            pending = wait(futures.values(), 0.1).not_done
            admin.poll(0)  # delivers connection errors and asks for tokens
            if not pending or self._refusal or time.monotonic() > deadline:
                break
        answers = []
        for key, future in futures.items():
            if future.done():
                error = future.exception()
                answer = error.args[0] if isinstance(error, KafkaException) else future.result()
                if not (isinstance(answer, KafkaError) and answer.code() == KafkaError._TIMED_OUT):
                    answers.append((key, answer))
        refusal, self._refusal = self._refusal, None
        if len(answers) == len(futures):
            self._last_error = "timed out"
        elif refusal:
            self._admin, self._renew_consumer = None, True  # new ones read the credentials again
            raise refusal
        elif not answers:
            raise unreachable(self._config.bootstrap_servers, self._last_error)
        return answers

    def _connected_admin(self) -> Any:
        with self._lock:
            admin = self._admin
            if admin is None:
                credentials.check_credentials(self._config)
                if self._config.sasl and self._config.sasl.token_url:
                    credentials.oauth_token(
                        self._config.sasl
                    )  # librdkafka would bury the reason for a failure
                options = connection_options(self._config)
                options["error_cb"] = self._note
                admin = self._admin = AdminClient(options)
            if self._consumer is None or self._renew_consumer:
                # Built here, as that may wait for a token, which the fetching thread must not.
                group = {"group.id": self._config.group_id or "gapwatch"}
                self._consumer = Consumer(connection_options(self._config) | CONSUMER_OPTIONS | group)
                self._renew_consumer = False
            return admin

    def _note(self, error: KafkaError) -> None:
        cause = error.str()
        if any(sign in cause for sign in TLS_REFUSALS):
            self._refusal = tls_refused(cause)
        elif error.code() == KafkaError._AUTHENTICATION and "transport failure" not in cause:
            self._refusal = login_refused(cause)
        elif error.code() != KafkaError._ALL_BROKERS_DOWN:
            self._last_error = cause

    def fetch(self, cursors: Mapping[Partition, Cursor], timeout: float) -> list[Fetched]:
        if self._consumer is not self._fetching:
            self._replace_consumer()
        if self._fetching is None:
            time.sleep(timeout)
            return []
        self._stuck = {p: cursor for p, cursor in self._stuck.items() if cursors.get(p) == cursor}
        steps = self._rescuer.fetch(self._stuck, 0) if self._stuck else []
        self._assign({p: cursor for p, cursor in cursors.items() if p not in self._stuck})
        messages = self._fetching.consume(10_000, min(timeout, 0.1))
        for partition, run in _runs(messages):
            if partition in self._assigned and (step := self._step(partition, run)):
                steps.append(step)
                if partition in self._assigned:
                    self._assigned[partition] = self._assigned[partition]._replace(offset=step.next_offset)
        return steps

    def _replace_consumer(self) -> None:
        if self._fetching is not None:
            threading.Thread(target=self._fetching.close, name="kafka-close", daemon=True).start()
        self._fetching, self._assigned = self._consumer, {}

    def _assign(self, cursors: Mapping[Partition, Cursor]) -> None:
        if dropped := [p for p, cursor in self._assigned.items() if cursors.get(p) != cursor]:
            self._fetching.incremental_unassign([TopicPartition(*partition) for partition in dropped])
        if added := [p for p, cursor in cursors.items() if self._assigned.get(p) != cursor]:
            self._fetching.incremental_assign([TopicPartition(*p, cursors[p].offset) for p in added])
        self._assigned = dict(cursors)

    def _step(self, partition: Partition, run: list[Any]) -> Fetched | None:
        cursor, error = self._assigned[partition], run[0].error()
        if error is None:
            batch = _columns(partition, run, self._headers)
            return Fetched(partition, int(batch.offsets[-1]) + 1, batch)
        if error.code() == KafkaError._PARTITION_EOF:
            return Fetched(partition, run[0].offset()) if run[0].offset() > cursor.offset else None
        # Drop what is queued behind the error. The next fetch assigns the partition again.
        self._assign({p: kept for p, kept in self._assigned.items() if p != partition})
        if error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            raise not_authorized(f"the topic {partition.topic}")
        if error.code() in UNREADABLE:
            self._stuck = self._stuck | {partition: cursor}
        elif error.code() == KafkaError._AUTO_OFFSET_RESET:
            return Fetched(partition, cursor.offset, problem="out_of_range")
        return None

    def close(self) -> None:
        self._rescuer.close()
        self._consumer = None
        self._replace_consumer()


def _runs(messages: list[Any]) -> Iterator[tuple[Partition, list[Any]]]:
    """Splits messages into neighbouring records of one partition, and single errors."""
    start = 0
    kinds = zip(
        map(Message.topic, messages),
        map(Message.partition, messages),
        map(Message.error, messages),
        strict=True,
    )
    for (topic, number, error), members in itertools.groupby(kinds):
        end = start + len(list(members))
        if topic is not None and number is not None:
            runs = [messages[start:end]] if error is None else [[message] for message in messages[start:end]]
            yield from ((Partition(topic, number), run) for run in runs)
        start = end


def _columns(partition: Partition, messages: list[Any], with_headers: bool) -> Batch:
    return Batch(
        partition,
        [message.value() or b"" for message in messages],
        list(map(Message.key, messages)),
        np.fromiter(map(itemgetter(1), map(Message.timestamp, messages)), np.int64, len(messages)),
        np.fromiter(map(Message.offset, messages), np.int64, len(messages)),
        [message.headers() or [] for message in messages] if with_headers else None,
    )
