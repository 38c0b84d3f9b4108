"""The questions that may block: asked on threads of their own, so that reading never waits for them."""

import logging
import threading
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from monitor.kafka.client import (
    EARLIEST,
    LATEST,
    TIMEOUT,
    AccessDenied,
    Client,
    Partition,
    Topic,
    Unreachable,
)

log = logging.getLogger(__name__)

INTERVAL = 1.0  # seconds between surveys
REPEAT_AFTER = 30.0  # unchanged offsets are published again, as Kafka forgets old ones
STALE_AFTER = 3 * TIMEOUT
NO_ANSWER_YET = "Waiting for Kafka to answer"


@dataclass(frozen=True)
class Survey:
    """The topics, and their partitions' first and next offsets, no earlier than `began`."""

    began: float  # on the monotonic clock
    began_ms: int  # on the wall clock
    topics: dict[str, Topic]
    starts: dict[Partition, int]
    ends: dict[Partition, int]


def take_survey(client: Client, names: Collection[str]) -> Survey:
    began, began_ms = time.monotonic(), time.time_ns() // 1_000_000
    topics = client.describe(names)
    ends = client.offsets([partition for topic in topics.values() for partition in topic.partitions], LATEST)
    starts = client.offsets(ends, EARLIEST)
    return Survey(began, began_ms, topics, starts, {partition: ends[partition] for partition in starts})


class Surveyor:
    def __init__(self, client: Client, topics: Collection[str]) -> None:
        self.topics = topics
        self.latest: Survey | None = None
        self.failure: Exception | None = None  # of the last attempt
        self._client = client
        self._stopped = threading.Event()
        threading.Thread(target=self._run, name="kafka-survey", daemon=True).start()

    def problem(self) -> str | None:
        """Why `latest` cannot be trusted now."""
        if failure := self.failure:
            return str(failure)
        if self.latest is None or time.monotonic() - self.latest.began > STALE_AFTER:
            return NO_ANSWER_YET
        return None

    def stop(self) -> None:
        self._stopped.set()

    def _run(self) -> None:
        while not self._stopped.is_set():
            try:
                self.latest = take_survey(self._client, self.topics)
            except Exception as failure:  # this thread must outlive any of them
                self._fail(failure)
            else:
                if self.failure:
                    log.info("Kafka answers again")
                self.failure = None
            self._stopped.wait(INTERVAL)

    def _fail(self, failure: Exception) -> None:
        ends_the_start = self.latest is None and isinstance(failure, AccessDenied)
        if type(failure) is not type(self.failure) and not ends_the_start and not self._stopped.is_set():
            log.warning("%s", failure, exc_info=not isinstance(failure, Unreachable | AccessDenied))
        self.failure = failure


class Committer:
    """Publishes the newest offsets it was given, until that works."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._wanted: Mapping[Partition, int] = {}
        self._repeat_at = 0.0
        self._wake = threading.Event()
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, name="kafka-commit", daemon=True)
        self._thread.start()

    def publish(self, offsets: Mapping[Partition, int]) -> None:
        if offsets != self._wanted or time.monotonic() > self._repeat_at:
            self._wanted, self._repeat_at = offsets, time.monotonic() + REPEAT_AFTER
            self._wake.set()

    def stop(self, timeout: float) -> None:
        self._stopped.set()
        self._wake.set()
        self._thread.join(timeout)

    def _run(self) -> None:
        failures, stopping = 0, False
        while not stopping:
            self._wake.wait()
            self._wake.clear()
            stopping = self._stopped.is_set()
            try:
                if self._wanted:
                    self._client.commit(self._wanted)
                failures = 0
            except Exception as failure:
                failures += 1
                if failures == 5:  # a new cluster takes a few attempts to choose a coordinator
                    log.warning("Lag tools will show old offsets; reading is not affected. %s", failure)
                self._wake.set()
            self._stopped.wait(INTERVAL)
