"""The shards that the group has dealt to this worker and, with shard 0, the judge."""

import logging
import shutil
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import closing, contextmanager
from pathlib import Path

from monitor.cluster.context import Context
from monitor.cluster.judge import Judge
from monitor.cluster.shard import Shard
from monitor.cluster.tenure import in_background
from monitor.cluster.topics import TOMBSTONES_STAY
from monitor.kafka import Partition, Unreachable
from monitor.kafka.cluster import Interrupted
from monitor.kafka.libraries import open_admin
from monitor.times import SECOND

log = logging.getLogger(__name__)

JUDGE = -1
# Seconds. A worker that was fenced gets this long to learn that the group has evicted it.
RETRY_AFTER = 3.0
TIDY_EVERY = 30.0
LAST_COMMIT_WITHIN = 2.0


class Crew:
    def __init__(self, context: Context) -> None:
        self.context = context
        self._tasks: dict[int, Shard | Judge] = {}
        self._retry_at: dict[int, float] = {}
        self._tidy_at = time.monotonic() + TIDY_EVERY
        self._purging: Future[None] | None = None

    @property
    def shards(self) -> list[Shard]:
        return [task for task in list(self._tasks.values()) if isinstance(task, Shard)]

    @property
    def judge(self) -> Judge | None:
        """While it runs."""
        judge = self._tasks.get(JUDGE)
        return judge if isinstance(judge, Judge) and judge.is_running else None

    @property
    def is_writing(self) -> bool:
        return any(task.tenure.is_writing for task in self._tasks.values())

    def step(self, owned: frozenset[int]) -> bool:
        """Run these shards, and no others. True if there is more to do at once."""
        wanted = owned | {JUDGE} if 0 in owned else owned
        for number in sorted(self._tasks.keys() - wanted):
            log.info("Giving up %s", _name(number))
            self._tasks.pop(number).close()
        for number in sorted(wanted - self._tasks.keys()):
            if time.monotonic() >= self._retry_at.get(number, 0):
                self._tasks[number] = (
                    Judge(self.context)
                    if number == JUDGE
                    else Shard(number, self._folder(number), self.context)
                )
                log.info("Taking over %s", _name(number))
        more = False
        for number, task in list(self._tasks.items()):
            with self._guarding(number):
                was_running = task.is_running
                more |= task.step()
                if task.is_running and not was_running:
                    log.info("Restored %s", _name(number))
            self.context.tick()
        if time.monotonic() >= self._tidy_at:
            self._tidy()
        return more

    def commit(self) -> None:
        for shard in self.shards:
            shard.commit()

    def housekeep(self) -> None:
        """Each does it in its next step. Right now it may be committing."""
        for task in self._tasks.values():
            task.is_untidy = True

    def close(self) -> None:
        """A transaction that is left open would hold up its readers until another worker takes over."""
        deadline = time.monotonic() + LAST_COMMIT_WITHIN
        for number, task in list(self._tasks.items()):
            with self._guarding(number):
                if task.tenure.is_writing:
                    task.tenure.is_free(max(deadline - time.monotonic(), 0))
        while self._tasks:
            self._tasks.popitem()[1].close()

    @contextmanager
    def _guarding(self, number: int) -> Iterator[None]:
        try:
            yield
        except (Interrupted, Unreachable) as failure:
            log.warning("Going back to the last commit of %s: %s", _name(number), failure)
            self._tasks.pop(number).close()
            self._retry_at[number] = time.monotonic() + RETRY_AFTER

    def _folder(self, number: int) -> Path:
        return self.context.settings.store_dir.with_name(f"shard-{number}")

    def _tidy(self) -> None:
        """Delete messages that have been used, and copies of shards that are too old to go on from."""
        self._tidy_at = time.monotonic() + TIDY_EVERY
        if self._purging is None or self._purging.done():
            if self._purging and (failure := self._purging.exception()):
                log.warning("Used records are not being deleted from the cluster's topics: %s", failure)
            used = {at: offset for task in self._tasks.values() for at, offset in task.used.items()}
            self._purging = in_background(lambda: self._purge(used)) if used else None
        for number in set(range(self.context.charter.shards)) - self._tasks.keys():
            mark = self._folder(number) / "db"
            if mark.exists() and time.time() - mark.stat().st_mtime > TOMBSTONES_STAY / SECOND / 2:
                shutil.rmtree(mark.parent)

    def _purge(self, offsets: dict[Partition, int]) -> None:
        with closing(open_admin(self.context.settings.kafka)) as admin:
            admin.purge(offsets)


def _name(number: int) -> str:
    return "the judge" if number == JUDGE else f"shard {number}"
