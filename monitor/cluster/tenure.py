"""One worker's hold on a changelog.

1. Open a writer under the changelog's transactional id. Kafka fences every earlier owner, and settles its
   last transaction.
2. Read the changelog to its end. The store is now as the last commit left it.
3. Work. Send the messages and the store's changes in one transaction, and then commit them to the store.

So whatever the group believes, only one worker can commit, and it has started from all that came before.
"""

import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from monitor.cluster.changelog import Changelog
from monitor.daemon.clock import wall_time
from monitor.kafka import Partition
from monitor.kafka.cluster import Outgoing, Writer

T = TypeVar("T")


def in_background(work: Callable[[], T]) -> Future[T]:
    """On a thread that does not hold up the process's exit, as a pool's would."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, name="cluster-kafka", daemon=True).start()
    return future


class Tenure:
    """Nothing here waits for Kafka. After Unreachable or Interrupted, close it and begin another."""

    def __init__(self, changelog: Changelog, open_writer: Callable[[], Writer]) -> None:
        """The changelog is being followed."""
        self._changelog = changelog
        self._opening = in_background(lambda: (open_writer(), wall_time()))
        self._writing: Future[dict[Partition, int]] | None = None
        self.is_restored = False

    @property
    def is_writing(self) -> bool:
        return self._writing is not None

    def is_free(self, patience: float | None = 0) -> bool:
        """Whether the store may be changed: it is restored, and the last commit is done."""
        if not self.is_restored and self._opening.done():
            self.is_restored = self._changelog.read_through > self._opening.result()[1]
            if self.is_restored:
                self._changelog.stop_following()
        if self._writing and wait([self._writing], patience).done:
            self._changelog.written(self._writing.result()[self._changelog.partition])
            self._writing = None
        return self.is_restored and not self._writing

    def commit(self, messages: list[Outgoing], arrivals: Mapping[bytes, tuple[int, int]]) -> None:
        """Begin to commit the messages together with the store's pending writes."""
        writer, records = self._opening.result()[0], self._changelog.records(arrivals)
        # Readers of the messages wait for the transaction from its first one on, so those come last.
        self._writing = in_background(lambda: writer.write(records + messages))

    def close(self) -> None:
        def close_writer(_: Any) -> None:
            if not self._opening.exception():
                in_background(self._opening.result()[0].close)

        (self._writing or self._opening).add_done_callback(close_writer)
