"""Mirrors a store in one partition of a compacted topic, from which any worker can rebuild it.

A commit becomes these records, in one transaction:

    m KEY PIECE       an entry of `meta`, in as many pieces as it needs
    r MODEL NUMBER    a chunk of that model's changed `rows`
    end               the mark that the commit is whole

A message per row would cost more than the join does. So rows go in numbered chunks, each overriding those
before it. A chunk is deleted once all that its model had filed by then has expired.
"""

from collections.abc import Callable, Iterator, Mapping
from itertools import groupby, islice
from operator import itemgetter

import cramjam
import msgspec

from monitor.cluster.reading import Reading, Tail
from monitor.cluster.topics import PIECE, TOMBSTONES_STAY, pieces
from monitor.daemon.clock import wall_time
from monitor.errors import Failure
from monitor.kafka import Partition
from monitor.kafka.cluster import Outgoing
from monitor.state.access import CLUSTER_POSITION
from monitor.state.rocks import RocksStore
from monitor.times import MINUTE

_META, _ROWS, _END = b"m", b"r", b"end"
_CHUNKS = b"cluster/chunks"
_MODEL = 2  # bytes at the start of a row's key
_UNAPPLIED_BYTES = 8 << 20
_DELETIONS_AT_ONCE = 2000
_MARKS = 50
Entries = list[tuple[bytes, bytes | None]]


class Chunks(msgspec.Struct):
    """One model's, of which those from `first` up to `next` exist."""

    first: int = 0
    next: int = 0
    # (number, time): the chunks before this one hold nothing that arrived after this time.
    marks: list[tuple[int, int]] = []


class Position(msgspec.Struct):
    """How far this copy of the store has got."""

    cluster: str = ""
    offset: int = 0
    at: int = 0  # when it last knew of every deletion
    is_whole: bool = False  # as some commit left it
    next_chunks: dict[bytes, int] = {}

    @classmethod
    def stored(cls, store: RocksStore) -> "Position":
        stored = store.meta.get(CLUSTER_POSITION)
        return msgspec.msgpack.decode(stored, type=cls) if stored else cls()


class Changelog:
    def __init__(self, store: RocksStore, partition: Partition) -> None:
        self.store, self.partition = store, partition
        self.position = Position.stored(store)
        self._tail: Tail | None = None
        self._unapplied: list[tuple[int, bytes, bytes]] = []

    @property
    def read_through(self) -> int:
        """While following: the store has every commit from before this time."""
        return self._read_through if self._tail else 0

    def follow(self, reading: Reading, cluster: str) -> None:
        """Forget what was not committed here, and read on from there."""
        self.stop_following()
        self.store.discard()
        position = self.position
        if position.cluster != cluster or wall_time() - position.at > TOMBSTONES_STAY // 2:
            self.store.rows.clear(b"")
            self.store.meta.clear(b"")
            self.position = Position(cluster, at=wall_time())
        self._tail = Tail(reading, self.partition, self.position.offset or None)
        self._unapplied, self._read_through = [], 0

    def stop_following(self) -> None:
        if self._tail:
            self._tail.close()
        self._tail = None

    def catch_up(self) -> bool:
        """Apply what has been read. True if the store changed."""
        if self._tail is None:
            return False
        batches, gaps = self._tail.poll()
        if gaps:
            raise Failure(f"{gaps[0]}. The cluster's state is damaged: see the docs on starting it afresh.")
        for batch in batches:
            self._unapplied += zip(batch.offsets.tolist(), batch.keys, batch.values, strict=True)  # type: ignore[arg-type]
        # In the compacted part of the log, a mark may lack entries that a later commit has overridden.
        recent = self._tail.read_through > wall_time() - MINUTE
        count = _through_last(self._unapplied, _is_end) if recent else 0
        if is_whole := count > 0:
            self.position.at = self._tail.read_through
        elif sum(len(value) + 100 for _, _, value in self._unapplied) > _UNAPPLIED_BYTES:
            count = _through_last(self._unapplied, _is_last_piece)
        if count:
            self._apply(count, is_whole=is_whole)
        if recent:
            self._read_through = self._tail.read_through
        return count > 0

    def records(self, arrivals: Mapping[bytes, tuple[int, int]]) -> list[Outgoing]:
        """The store's pending writes. `arrivals` are the earliest and the latest that each model holds."""
        chunks = self._chunks()
        found: Entries = [*self._new_chunks(chunks)]
        for model, (earliest, latest) in arrivals.items():
            if model in chunks:
                found += _obsolete(model, chunks[model], earliest, latest)
        self.store.meta.put(_CHUNKS, msgspec.msgpack.encode(chunks))
        found += [*self._changed_entries(), (_END, b"\1")]
        return [Outgoing(self.partition, key, value) for key, value in found]

    def written(self, offset: int) -> None:
        """Kafka has committed the `records`, up to this offset. Commit them here too."""
        position = self.position
        position.offset, position.at, position.is_whole = offset, wall_time(), True
        position.next_chunks = {model: chunks.next for model, chunks in self._chunks().items()}
        self._commit()

    def _chunks(self) -> dict[bytes, Chunks]:
        stored = self.store.meta.get(_CHUNKS)
        return msgspec.msgpack.decode(stored, type=dict[bytes, Chunks]) if stored else {}

    def _new_chunks(self, chunks: dict[bytes, Chunks]) -> Iterator[tuple[bytes, bytes]]:
        rows = sorted(self.store.rows.pending.items(), key=itemgetter(0))
        for model, theirs in groupby(rows, lambda row: row[0][:_MODEL]):
            own = chunks.setdefault(model, Chunks())
            while some := list(islice(theirs, 4000)):
                for value in _packed(some):
                    yield _chunk_key(model, own.next), value
                    own.next += 1

    def _changed_entries(self) -> Iterator[tuple[bytes, bytes | None]]:
        pending = self.store.meta.pending
        for (key, new), old in zip(pending.items(), self.store.meta.committed(list(pending)), strict=True):
            if new != old:
                parts = [] if new is None else pieces(new)
                for number, part in enumerate(parts):
                    yield _META + key + number.to_bytes(2), len(parts).to_bytes(2) + _compressed(part)
                for number in range(len(parts), 0 if old is None else len(pieces(old))):
                    yield _META + key + number.to_bytes(2), None

    def _apply(self, count: int, *, is_whole: bool) -> None:
        records, self._unapplied = self._unapplied[:count], self._unapplied[count:]
        parts: list[bytes] = []
        for _, key, value in records:
            if key.startswith(_META) and value:
                # Where compaction has taken a piece, a later value follows.
                number = int.from_bytes(key[-2:])
                parts = [*parts[:number], _expanded(value[2:])] if number in (0, len(parts)) else []
                if len(parts) == int.from_bytes(value[:2]):
                    self.store.meta.put(key[1:-2], b"".join(parts))
            elif key.startswith(_META) and key.endswith(bytes(2)):
                self.store.meta.put(key[1:-2], None)
            elif key.startswith(_ROWS) and value:
                model, number = key[1 : 1 + _MODEL], int.from_bytes(key[1 + _MODEL :])
                self._pass_over(model, number)
                self.store.rows.put_many(msgspec.msgpack.decode(_expanded(value), type=Entries))
                self.position.next_chunks[model] = number + 1
        for model, chunks in self._chunks().items() if is_whole else ():
            self._pass_over(model, chunks.first)
        self.position.offset, self.position.is_whole = records[-1][0] + 1, is_whole
        self._commit()

    def _pass_over(self, model: bytes, number: int) -> None:
        """If chunks before this one were deleted unread, all that the earlier ones held has expired."""
        if self.position.next_chunks.get(model, 0) < number:
            self.store.rows.clear(model)
            self.position.next_chunks[model] = number

    def _commit(self) -> None:
        # The one entry that is not mirrored.
        self.store.meta.put(CLUSTER_POSITION, msgspec.msgpack.encode(self.position))
        self.store.commit()


def _obsolete(model: bytes, chunks: Chunks, earliest: int, latest: int) -> Entries:
    """Tombstones for the chunks whose rows have all been overridden."""
    marks = chunks.marks
    # The last mark moves along until it is a fair step from the one before, so that marks stay few.
    if len(marks) > 1 and marks[-1][1] - marks[-2][1] < (latest - earliest) // _MARKS:
        marks.pop()
    if not marks or marks[-1][0] < chunks.next:
        marks.append((chunks.next, latest))
    expired = max((number for number, time in marks if time < earliest), default=chunks.first)
    gone = range(chunks.first, min(expired, chunks.first + _DELETIONS_AT_ONCE))
    chunks.first += len(gone)
    chunks.marks = [mark for mark in marks if mark[0] > chunks.first]
    return [(_chunk_key(model, number), None) for number in gone]


def _chunk_key(model: bytes, number: int) -> bytes:
    return _ROWS + model + number.to_bytes(8)


def _packed(rows: Entries) -> list[bytes]:
    value = _compressed(msgspec.msgpack.encode(rows))
    half = len(rows) // 2
    return [value] if len(value) <= PIECE else _packed(rows[:half]) + _packed(rows[half:])


def _compressed(value: bytes) -> bytes:
    return bytes(cramjam.lz4.compress_block(value))


def _expanded(value: bytes) -> bytes:
    return bytes(cramjam.lz4.decompress_block(value))


def _through_last(records: list[tuple[int, bytes, bytes]], fits: Callable[[bytes, bytes], bool]) -> int:
    return next((n for n in range(len(records), 0, -1) if fits(*records[n - 1][1:])), 0)


def _is_end(key: bytes, value: bytes) -> bool:
    return key == _END


def _is_last_piece(key: bytes, value: bytes) -> bool:
    if not key.startswith(_META):
        return key != _END  # a mark is left for when it can be trusted
    return not value or int.from_bytes(key[-2:]) + 1 == int.from_bytes(value[:2])
