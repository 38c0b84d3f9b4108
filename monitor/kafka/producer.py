"""Writes records: a producer that waits for the broker, and dead letters, which never do."""

import contextlib
import logging
import threading
from collections.abc import Sequence
from typing import Self

from monitor.config.kafka import KafkaConfig
from monitor.errors import Failure, UserError
from monitor.kafka.client import Batch, Headers, Sender
from monitor.kafka.libraries import open_client, open_sender

log = logging.getLogger(__name__)

FLUSH_EVERY = 50_000  # records, which bounds the memory that a slow broker can cost
WAITING_BYTES = 32 << 20  # of dead letters


def _connect(config: KafkaConfig, *, create_topics: bool) -> Sender:
    # The libraries' producers wait and retry without saying why, so a client asks first.
    with contextlib.closing(open_client(config)) as client:
        client.describe([])
    return open_sender(config, create_topics=create_topics)


class Producer:
    """Raises Unreachable or AccessDenied at once. A missing topic is created if the broker allows it."""

    def __init__(self, config: KafkaConfig) -> None:
        self._sender = _connect(config, create_topics=True)
        self._queued = 0

    def send(
        self,
        topic: str,
        values: Sequence[bytes],
        keys: Sequence[bytes | None] | None = None,
        times: Sequence[int] | None = None,
        headers: Sequence[Headers] | None = None,
    ) -> None:
        """Queue records, given as columns; `times` are epoch milliseconds. May call `flush`."""
        absent = [None] * len(values)
        stamps = absent if times is None else map(int, times)
        for value, key, time, extra in zip(values, keys or absent, stamps, headers or absent, strict=True):
            self._sender.send(topic, value, key, time, extra)
            self._queued += 1
            if self._queued >= FLUSH_EVERY:
                self.flush()

    def flush(self) -> None:
        """Wait until the broker has every record, or raise Failure."""
        self._queued = 0
        if errors := self._sender.flush():
            raise Failure(f"Kafka did not take {len(errors):,} of the records ({errors[0]})")

    def close(self) -> None:
        """Drops what was not flushed. Leaving a `with` block normally flushes first."""
        self._sender.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        with contextlib.closing(self):
            if error_type is None:
                self.flush()


class DeadLetters:
    """Copies rejected records to a topic in the background. What cannot be written is counted."""

    def __init__(self, config: KafkaConfig, topic: str) -> None:
        self.written = 0
        self.dropped = 0
        self._config = config
        self._topic = topic
        self._sender: Sender | None = None
        self._waiting: list[tuple[bytes, bytes | None, Headers]] = []
        self._waiting_bytes = 0
        self._closing = self._failing = False
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._run, name="kafka-dead-letters", daemon=True)
        self._thread.start()

    def send(self, batch: Batch, rows: Sequence[int], reasons: Sequence[str]) -> None:
        """Queue these rows of the batch, each with its reason. Never waits or raises."""
        with self._changed:
            for row, reason in zip(rows, reasons, strict=True):
                if self._waiting_bytes >= WAITING_BYTES:
                    self.dropped += 1
                    continue
                notes = {
                    "gapwatch.reason": reason,
                    "gapwatch.topic": batch.topic,
                    "gapwatch.partition": batch.partition.number,
                    "gapwatch.offset": batch.offsets[row],
                }
                headers = list(batch.headers[row]) if batch.headers else []
                headers += [(name, str(note).encode()) for name, note in notes.items()]
                self._waiting.append((batch.values[row], batch.keys[row], headers))
                self._waiting_bytes += len(batch.values[row]) + 1024
            self._changed.notify()

    def close(self) -> None:
        """Gives what is queued two seconds."""
        with self._changed:
            self._closing = True
            self._changed.notify()
        self._thread.join(2)

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._closing)
                letters = list(self._waiting)
                self._waiting.clear()
                self._waiting_bytes = 0
            if not letters:
                break
            errors = self._write(letters)
            if errors and not self._failing:
                log.warning("Dead letters are not reaching %s: %s", self._topic, errors[0])
            self._failing = bool(errors)
            with self._changed:
                self.written += len(letters) - len(errors)
                self.dropped += len(errors)
        if self._sender:
            self._sender.close()

    def _write(self, letters: list[tuple[bytes, bytes | None, Headers]]) -> list[str]:
        try:
            sender = self._sender = self._sender or _connect(self._config, create_topics=False)
            for value, key, headers in letters:
                sender.send(self._topic, value, key, None, headers)
            errors = sender.flush()
        except (Failure, UserError) as failure:
            errors = [str(failure)] * len(letters)
        if self._sender and len(errors) == len(letters):  # a new producer reads the credentials again
            self._sender.close()
            self._sender = None
        return errors
