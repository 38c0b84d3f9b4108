"""Where the records of each id are filed: on disk for the daemon, in columns for replay."""

from collections.abc import Iterator
from hashlib import blake2b
from itertools import islice, pairwise
from typing import Protocol

import numpy as np
import polars as pl

from monitor.arrays import Floats, Ints, Numbers, ranges
from monitor.ledger.hashing import DIGEST, Hasher
from monitor.ledger.records import RECORD, Records, concat_records
from monitor.state.store import Table

SCAN_BATCH = 50_000


class Cabinet(Protocol):
    """Gets and puts all the records of many keys at once. `counts` says how many belong to each key."""

    key_type: np.dtype

    def keys(self, ids: pl.Series) -> tuple[Numbers, Ints]:
        """The distinct keys of the ids, and each id's position among them."""

    def lottery(self, keys: Numbers) -> Floats:
        """A stable number in [0, 1) for each key."""

    def get(self, keys: Numbers) -> tuple[Records, Ints]: ...

    def put(self, keys: Numbers, records: Records, counts: Ints) -> None: ...

    def scan(self) -> Iterator[tuple[Records, Ints]]: ...


class HashedCabinet:
    """Files under a keyed 128-bit hash, so that no raw id is stored."""

    key_type = DIGEST

    def __init__(self, table: Table, prefix: bytes, secret: bytes) -> None:
        self._table = table
        self._prefix = prefix
        self._hasher = Hasher(hash_key(secret, prefix))

    def keys(self, ids: pl.Series) -> tuple[Numbers, Ints]:
        # In order of appearance, so that no result depends on the secret.
        first = (
            ids.to_frame("id").with_row_index().select(pl.first("index").over("id")).to_series().to_numpy()
        )
        is_first = first == np.arange(len(ids))
        return self._digests(ids.filter(pl.Series(is_first))), (np.cumsum(is_first) - 1)[first]

    def lottery(self, keys: Numbers) -> Floats:
        return np.asarray(keys.view("<u4")[::4] / 2**32)

    def get(self, keys: Numbers) -> tuple[Records, Ints]:
        order, stored_keys = self._sorted(keys)
        records, found = _unpack([value or b"" for value in self._table.get_many(stored_keys)])
        starts, counts = np.empty((2, len(keys)), dtype=np.int64)
        starts[order], counts[order] = np.cumsum(found) - found, found
        return records.take(ranges(starts, counts)), counts

    def put(self, keys: Numbers, records: Records, counts: Ints) -> None:
        order, stored_keys = self._sorted(keys)
        starts = np.cumsum(counts) - counts
        packed = records.take(ranges(starts[order], counts[order])).tobytes()
        edges = [0, *(np.cumsum(counts[order]) * RECORD.itemsize).tolist()]
        values = [packed[start:end] or None for start, end in pairwise(edges)]
        self._table.put_many(zip(stored_keys, values, strict=True))

    def scan(self) -> Iterator[tuple[Records, Ints]]:
        return ((records, counts) for _, records, counts in self.pages())

    def pages(self, after: bytes = b"") -> Iterator[tuple[Numbers, Records, Ints]]:
        """Keys, records and counts of all that is filed after a key, in order."""
        entries = self._table.scan(self._prefix + after + b"\0", self._prefix + b"\xff" * 32)
        while page := list(islice(entries, SCAN_BATCH)):
            keys = b"".join([key[len(self._prefix) :] for key, _ in page])
            yield np.frombuffer(keys, dtype=DIGEST), *_unpack([value for _, value in page])

    def _digests(self, ids: pl.Series) -> Numbers:
        return self._hasher.digests(ids)

    def _sorted(self, keys: Numbers) -> tuple[Ints, list[bytes]]:
        """The table's keys in the table's order, in which it reads and commits them faster."""
        order = np.argsort(keys.view(">u8")[::2].astype(np.uint64))
        stored = np.empty(len(keys), dtype=[("prefix", f"V{len(self._prefix)}"), ("key", DIGEST)])
        stored["prefix"], stored["key"] = self._prefix, keys[order]
        return order, stored.view(f"V{stored.itemsize}").tolist()


def hash_key(secret: bytes, salt: bytes) -> bytes:
    """The key under which one model's ids are hashed."""
    return blake2b(key=secret, digest_size=32, salt=salt).digest()


def _unpack(values: list[bytes]) -> tuple[Records, Ints]:
    counts = np.fromiter(map(len, values), dtype=np.int64, count=len(values)) // RECORD.itemsize
    return np.frombuffer(b"".join(values), dtype=RECORD), counts


class ColumnCabinet:
    """For ids that are known beforehand, and have been numbered from 0."""

    key_type = np.dtype(np.int64)

    def __init__(self, ids: int) -> None:
        self._starts = np.zeros(ids, dtype=np.int64)
        self._counts = np.zeros(ids, dtype=np.int64)
        # Memory is taken only as it is written. This is room for a prediction and then its label, each.
        self._heap = np.empty(3 * ids // 2, dtype=RECORD)
        self._used = 0

    def keys(self, ids: pl.Series) -> tuple[Numbers, Ints]:
        return np.unique(ids.to_numpy().astype(np.int64), return_inverse=True)

    def lottery(self, keys: Numbers) -> Floats:
        return np.asarray(keys * (np.sqrt(5) - 1) / 2 % 1)

    def get(self, keys: Numbers) -> tuple[Records, Ints]:
        counts = self._counts[keys]
        return self._heap.take(ranges(self._starts[keys], counts)), counts

    def put(self, keys: Numbers, records: Records, counts: Ints) -> None:
        self._counts[keys] = 0
        if self._used + len(records) > len(self._heap):
            self._compact(len(records))
        self._starts[keys] = self._used + np.cumsum(counts) - counts
        self._counts[keys] = counts
        self._heap[self._used : self._used + len(records)].view(np.uint8)[:] = records.view(np.uint8)
        self._used += len(records)

    def scan(self) -> Iterator[tuple[Records, Ints]]:
        keys = np.flatnonzero(self._counts)
        for start in range(0, len(keys), SCAN_BATCH):
            yield self.get(keys[start : start + SCAN_BATCH])

    def _compact(self, room: int) -> None:
        live, counts = self.get(np.arange(len(self._counts)))
        self._starts = np.cumsum(counts) - counts
        self._used = len(live)
        self._heap = concat_records(live, np.empty(len(live) + 2 * room, dtype=RECORD))
