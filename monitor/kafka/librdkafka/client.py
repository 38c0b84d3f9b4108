"""Questions go through librdkafka's admin client, and fetches through its consumer."""

import threading
import time
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import Future, wait
from typing import Any, NamedTuple, TypeVar

from confluent_kafka import (
    IsolationLevel,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]

from monitor.config.kafka import KafkaConfig
from monitor.kafka import credentials
from monitor.kafka.client import (
    EARLIEST,
    LATEST,
    TIMEOUT,
    AccessDenied,
    Cursor,
    Fetched,
    Partition,
    Topic,
    login_refused,
    not_authorized,
    tls_refused,
    unreachable,
)
from monitor.kafka.librdkafka.fetcher import Fetcher
from monitor.kafka.librdkafka.options import connection_options
from monitor.kafka.python.client import PythonClient

Key = TypeVar("Key")

TLS_REFUSALS = ("certificate verify failed", "alert certificate", "alert bad certificate", "alert unknown ca")


class _Unconfirmed(NamedTuple):
    steps: list[Fetched]
    cursors: dict[Partition, Cursor]
    topics: dict[str, Future[Any]]
    deadline: float


class LibrdkafkaClient:
    def __init__(self, config: KafkaConfig, headers: bool) -> None:
        self._config = config
        self._headers = headers
        self._lock = threading.Lock()
        self._admin: Any = None
        self._newest_fetcher: Fetcher | None = None
        self._fetcher: Fetcher | None = None  # the one that the fetching thread has taken over
        self._unconfirmed: _Unconfirmed | None = None
        self._refusal: AccessDenied | None = None
        self._last_error = "timed out"
        # kafka-python takes two small jobs. librdkafka does not say where an unreadable batch ends, and
        # its admin call for commits aborts the process if the broker dies meanwhile (seen in 2.16).
        self._fallback = PythonClient(config, headers)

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
                found[name] = Topic(
                    _topic_id(answer), sorted(Partition(name, part.id) for part in answer.partitions)
                )
            elif answer.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
                raise not_authorized(f"the topic {name}")
            elif answer.code() < 0:  # librdkafka's own errors are negative
                raise unreachable(self._config.bootstrap_servers, answer.str())
        if (fetcher := self._fetcher) and fetcher.stuck:
            self._fallback.describe(topics)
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
        self._fallback.commit(offsets)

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
            self._admin = None  # a new one reads the credentials again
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
                # Built here, as that may wait for a token, which the fetching thread must not.
                self._newest_fetcher = Fetcher(self._config, self._headers)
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
        fetcher, admin = self._newest_fetcher, self._admin
        if self._fetcher and self._fetcher is not fetcher:
            self._fetcher.close()
        self._fetcher = fetcher
        if fetcher is None or admin is None:
            time.sleep(timeout)
            return []
        if self._unconfirmed is None and (steps := fetcher.fetch(cursors, timeout)):
            topics = TopicCollection(list({step.partition.topic for step in steps}))
            asked = admin.describe_topics(topics, request_timeout=TIMEOUT)
            self._unconfirmed = _Unconfirmed(steps, dict(cursors), asked, time.monotonic() + TIMEOUT)
        if steps := self._confirmed(cursors, timeout):
            return steps
        stuck = {p: cursor for p, cursor in fetcher.stuck.items() if cursors.get(p) == cursor}
        return self._fallback.fetch(stuck, 0) if stuck else []

    def _confirmed(self, cursors: Mapping[Partition, Cursor], timeout: float) -> list[Fetched]:
        """librdkafka reads on at the old offset in a topic made again, so the ids are checked afterwards."""
        held = self._unconfirmed
        if held is None or (
            wait(held.topics.values(), timeout).not_done and time.monotonic() < held.deadline
        ):
            return []
        self._unconfirmed = None
        answered = {
            name: topic for name, topic in held.topics.items() if topic.done() and not topic.exception()
        }
        ids = {name: _topic_id(topic.result()) for name, topic in answered.items()}
        good = {
            partition
            for partition, cursor in held.cursors.items()
            if cursors.get(partition) == cursor and ids.get(partition.topic, "") in (cursor.topic_id, None)
        }
        return [step for step in held.steps if step.partition in good]

    def close(self) -> None:
        self._fallback.close()
        if self._fetcher:
            self._fetcher.close()
        self._fetcher = self._newest_fetcher = self._admin = None


def _topic_id(description: Any) -> str | None:
    halves = (
        description.topic_id.get_most_significant_bits(),
        description.topic_id.get_least_significant_bits(),
    )
    return "".join(f"{half % 2**64:016x}" for half in halves) if any(halves) else None
