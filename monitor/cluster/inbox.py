"""Merges the messages of all shards in event time, as `Intake` merges partitions.

A row waits here until every shard has sent all that is due before it. Waiting rows are not stored: after a
restart their messages are read again, and what had been taken from them is left out.
"""

from dataclasses import dataclass
from typing import Any, Generic

import msgspec
import numpy as np
from msgspec.structs import replace

from monitor.cluster.messages import Facts, Message, Share, split, unpack
from monitor.cluster.reading import Reading, Tail
from monitor.kafka import Gap, Partition


class Bookmark(msgspec.Struct):
    # The messages between these offsets have been read, and may have rows that are still to be taken.
    oldest: int | None = None
    next: int = 0
    taken: dict[str, int] = {}  # by model, how far


@dataclass
class _Waiting(Generic[Facts]):
    offset: int
    share: Share[Facts]


class Inbox(Generic[Facts]):
    def __init__(
        self, reading: Reading, partition: Partition, shards: int, facts: type[Facts], bookmark: Bookmark
    ) -> None:
        self.partition = partition
        self._tail = Tail(reading, partition, bookmark.oldest)
        self._shards, self._bookmark = shards, bookmark
        self._kind: Any = Message[facts]  # type: ignore[valid-type]
        self._pieces: dict[int, tuple[int, list[bytes]]] = {}
        self._waiting: dict[str, list[_Waiting[Facts]]] = {}
        self._revisions: dict[int, int] = {}
        self._latest: dict[str, dict[int, Share[Facts]]] = {}

    @property
    def revision(self) -> int:
        """All shards have reached this one: nothing more will come under an earlier one."""
        return min(self._revisions.values()) if self._is_open(self._revisions) else 0

    def latest(self, model: str) -> list[Share[Facts]]:
        """Each shard's, without its tables. Empty until all have been heard."""
        latest = self._latest.get(model, {})
        return list(latest.values()) if self._is_open(latest) else []

    def read(self) -> tuple[list[Message[Facts]], list[Gap]]:
        """Take in what has come. Returns the messages that were never read before, and what was lost."""
        batches, gaps = self._tail.poll()
        new = []
        for batch in batches:
            for offset, key, value in zip(batch.offsets.tolist(), batch.keys, batch.values, strict=True):
                if whole := self._assemble(offset, key or b"", value):
                    message: Message[Facts] = unpack(whole[1], self._kind)
                    self._file(whole[0], message, again=offset < self._bookmark.next)
                    new += [message] * (offset >= self._bookmark.next)
        if any(gap.lost is None for gap in gaps):  # the offsets mean something else now
            self._bookmark.next = 0
        return new, gaps

    def within(self, model: str, until: int, rows: int) -> int:
        """That time, or the earlier one by which this many rows are due."""
        frames = [frame for each in self._waiting.get(model, ()) for frame in each.share.tables.values()]
        if sum(frame.height for frame in frames) <= rows:
            return until
        dues = np.concatenate([frame["due"].to_numpy() for frame in frames])
        return min(until, int(np.partition(dues, rows)[rows]))

    def take(self, model: str, until: int) -> list[Share[Facts]]:
        """The rows that are due by then. Call it for every model between `read` and `bookmark`."""
        if self._is_behind:
            return []
        self._bookmark.taken[model] = until
        taken = []
        for each in self._waiting.get(model, ()):
            due, each.share.tables = split(each.share.tables, until)
            taken += [replace(each.share, tables=due)] if due else []
        self._waiting[model] = [each for each in self._waiting.get(model, ()) if each.share.tables]
        return taken

    def begin_revision(self) -> None:
        self._latest.clear()

    def bookmark(self) -> Bookmark:
        if not self._is_behind and (offset := self._tail.offset) is not None:
            waiting = (each.offset for shares in self._waiting.values() for each in shares)
            self._bookmark.oldest = min([offset, *waiting, *(first for first, _ in self._pieces.values())])
            self._bookmark.next = offset
        return self._bookmark

    def close(self) -> None:
        self._tail.close()

    @property
    def _is_behind(self) -> bool:
        return (self._tail.offset or 0) < self._bookmark.next

    def _is_open(self, heard: dict[int, Any]) -> bool:
        return len(heard) == self._shards and not self._is_behind

    def _assemble(self, offset: int, key: bytes, value: bytes) -> tuple[int, bytes] | None:
        """A message's first offset and its bytes, once its last piece is here."""
        shard, number, count = msgspec.msgpack.decode(key)
        first, parts = self._pieces.pop(shard, (offset, [])) if number else (offset, [])
        if number != len(parts):  # it began before the bookmark, so all of it was taken
            return None
        if number + 1 == count:
            return first, b"".join([*parts, value])
        self._pieces[shard] = first, [*parts, value]
        return None

    def _file(self, offset: int, message: Message[Facts], *, again: bool) -> None:
        self._revisions[message.shard] = message.revision
        for model, share in message.shares.items():
            self._latest.setdefault(model, {})[message.shard] = replace(share, tables={})
            if again:
                share.tables = split(share.tables, self._bookmark.taken.get(model, -1))[1]
            if share.tables:
                self._waiting.setdefault(model, []).append(_Waiting(offset, share))
