"""Where the records of each id are filed: on disk for the daemon, in columns for replay."""

from collections.abc import Iterator
from hashlib import blake2b
from itertools import islice, pairwise
from typing import Protocol

import numpy as np
import polars as pl

from monitor.arrays import Floats, Ints, Numbers, ranges
from monitor.ledger.records import RECORD, Records, blank_records, concat_records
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

    key_type = np.dtype("V16")

    def __init__(self, table: Table, prefix: bytes, secret: bytes) -> None:
        self._table = table
        self._prefix = prefix
        self._hasher = blake2b(key=secret, digest_size=self.key_type.itemsize, salt=prefix)

    def keys(self, ids: pl.Series) -> tuple[Numbers, Ints]:
        distinct = ids.unique(maintain_order=True)
        digests = []
        fresh = self._hasher.copy
        for name in distinct.cast(pl.Binary).to_list():
            hasher = fresh()
            hasher.update(name)
            digests.append(hasher.digest())
        owner = np.arange(len(distinct))
        if len(distinct) < len(ids):
            owner = ids.replace_strict(distinct, owner).to_numpy()
        return np.frombuffer(b"".join(digests), dtype=self.key_type), owner

    def lottery(self, keys: Numbers) -> Floats:
        return np.asarray(keys.view("<u4")[::4] / 2**32)

    def get(self, keys: Numbers) -> tuple[Records, Ints]:
        return _unpack([value or b"" for value in self._table.get_many(self._stored_keys(keys))])

    def put(self, keys: Numbers, records: Records, counts: Ints) -> None:
        packed = records.tobytes()
        edges = [0, *(np.cumsum(counts) * RECORD.itemsize).tolist()]
        values = [packed[start:end] or None for start, end in pairwise(edges)]
        self._table.put_many(zip(self._stored_keys(keys), values, strict=True))

    def scan(self) -> Iterator[tuple[Records, Ints]]:
        entries = self._table.scan_prefix(self._prefix)
        while values := [value for _, value in islice(entries, SCAN_BATCH)]:
            yield _unpack(values)

    def _stored_keys(self, keys: Numbers) -> list[bytes]:
        prefix = self._prefix
        return [prefix + key for key in keys.tolist()]


def _unpack(values: list[bytes]) -> tuple[Records, Ints]:
    counts = np.fromiter(map(len, values), dtype=np.int64, count=len(values)) // RECORD.itemsize
    return np.frombuffer(b"".join(values), dtype=RECORD), counts


class ColumnCabinet:
    """For ids that are known beforehand, and have been numbered from 0."""

    key_type = np.dtype(np.int64)

    def __init__(self, ids: int) -> None:
        self._starts = np.zeros(ids, dtype=np.int64)
        self._counts = np.zeros(ids, dtype=np.int64)
        self._heap = blank_records(0)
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
