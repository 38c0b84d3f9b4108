"""The daemon's store: RocksDB in the state directory."""

import heapq
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import filterfalse
from pathlib import Path

import rocksdict
from rocksdict import Rdict

from monitor.errors import Failure
from monitor.state import folder
from monitor.state.folder import FORMAT_VERSION, StateInUse, lock
from monitor.state.store import Store, Table

__all__ = ["FORMAT_VERSION", "RocksStore", "StateInUse", "lock"]

_MEGABYTE = 1 << 20
# A table up to this size has its checksums read before anything is written; a larger one, as it is used.
VERIFIED_BYTES = 256 * _MEGABYTE
# RocksDB holds the GIL while it takes a commit, about a millisecond for each 1,500 writes.
ENOUGH_WRITES = 20_000
_READ_AT_ONCE = 1000  # RocksDB's notes on many more keys would not fit the processor's cache
_OPEN_ATTEMPTS = 20


class RocksTable(Table):
    def __init__(self, family: Rdict, path: Path) -> None:
        super().__init__()
        self.family = family
        self._path = path

    def get_many(self, keys: list[bytes]) -> list[bytes | None]:
        pending = self.pending
        stored = self.committed(list(filterfalse(pending.__contains__, keys)))
        if len(stored) == len(keys):
            return stored
        found = iter(stored)
        return [pending[key] if key in pending else next(found) for key in keys]

    def put_many(self, items: Iterable[tuple[bytes, bytes | None]]) -> None:
        self.pending.update(items)

    def scan(self, start: bytes, end: bytes) -> Iterator[tuple[bytes, bytes]]:
        changed = {key: value for key, value in self.pending.items() if start <= key < end}
        written = sorted((key, value) for key, value in changed.items() if value is not None)
        return heapq.merge(written, (entry for entry in self._stored(start, end) if entry[0] not in changed))

    def committed(self, keys: list[bytes]) -> list[bytes | None]:
        """The values without the pending writes."""
        stored: list[bytes | None] = []
        try:
            for start in range(0, len(keys), _READ_AT_ONCE):
                stored += self.family.get([*keys[start : start + _READ_AT_ONCE]]) or ()
        except Exception as error:  # RocksDB's have no class of their own
            raise folder.damaged(self._path, error) from error
        return stored

    def clear(self, prefix: bytes) -> None:
        """Delete every key that starts with this, at once and for good."""
        for key in [key for key in self.pending if key.startswith(prefix)]:
            del self.pending[key]
        if next(self.scan_prefix(prefix), None):
            self.family.delete_range(prefix, prefix + b"\xff" * 32)

    def size(self) -> int:
        return self.family.property_int_value("rocksdb.total-sst-files-size") or 0

    def verify(self) -> None:
        cursor = self.family.iter()
        cursor.seek_to_first()
        while cursor.valid():
            cursor.next()
        self._check(cursor)

    def _stored(self, start: bytes, end: bytes) -> Iterator[tuple[bytes, bytes]]:
        cursor = self.family.iter()
        cursor.seek(start)
        while cursor.valid() and (key := cursor.key()) < end:
            yield key, cursor.value()
            cursor.next()
        self._check(cursor)

    def _check(self, cursor: rocksdict.RdictIter) -> None:
        """A damaged file ends the iteration like the last key does."""
        try:
            cursor.status()
        except Exception as error:
            raise folder.damaged(self._path, error) from None


class RocksStore(Store):
    """Only one process may write. Any number may open it `read_only`, and see it as it was then."""

    rows: RocksTable
    meta: RocksTable

    def __init__(self, path: Path, *, read_only: bool = False, buffer: int = 32 * _MEGABYTE) -> None:
        """`buffer` is the bytes of writes that a table gathers in memory."""
        self.path, self._buffer = path, buffer
        self._lock: int | None = None
        if read_only:
            self._open_for_reading()
            return
        if (path / "FORMAT").exists():
            folder.holds_state(path)  # another format's directory gets no lock file
        self._lock = lock(path)
        try:
            self._open_for_writing()
        except BaseException:
            self._unlock()
            raise

    def _open_for_writing(self) -> None:
        if new := not folder.holds_state(self.path):
            folder.begin_creating(self.path)
        else:
            # Opening for writing changes files, and damaged state must be left as it is.
            self._connect_read_only()
            try:
                for table in (self.meta, self.rows):
                    if table.size() <= VERIFIED_BYTES:
                        table.verify()
            finally:
                self._disconnect()
        folder.make_private(self.path)
        try:
            self._connect(rocksdict.AccessType.read_write(), create=new)
        except Exception as error:
            raise self._unwritable(error) from error
        if new:
            folder.finish_creating(self.path)

    def _open_for_reading(self) -> None:
        """The writer may meanwhile move a log's contents to other files, and the reader would miss both."""
        if not folder.holds_state(self.path):
            raise Failure(f"There is no gapwatch state in {self.path}.")
        for _ in range(_OPEN_ATTEMPTS):
            before = self._manifests()
            try:
                self._connect_read_only()
            except Failure:
                if self._manifests() == before:
                    raise
            else:
                if self._manifests() == before:
                    return
                self._disconnect()
            time.sleep(0.1)
        raise Failure(f"The state in {self.path} changes too fast to be read. Try again after the backlog.")

    def _connect_read_only(self) -> None:
        committed = folder.committed(self.path)
        if not (self.path / "db/CURRENT").exists():
            raise folder.damaged(self.path, "its file db/CURRENT is missing")
        try:
            self._connect(rocksdict.AccessType.read_only(False))
        except Exception as error:
            raise folder.damaged(self.path, error) from error
        # RocksDB takes a damaged log for one that was cut off by a crash, and says nothing.
        if self._db.latest_sequence_number() < committed:
            self._disconnect()
            raise folder.damaged(self.path, "its latest commits are missing")

    def _connect(self, access: rocksdict.AccessType, *, create: bool = False) -> None:
        options = _options(self._buffer)
        options.create_if_missing(create)
        options.create_missing_column_families(create)
        families = {"default": _options(self._buffer), "rows": _options(self._buffer, hashed_keys=True)}
        self._db = Rdict(str(self.path / "db"), options, column_families=families, access_type=access)
        self.meta = RocksTable(self._db, self.path)
        self.rows = RocksTable(self._db.get_column_family("rows"), self.path)

    def _disconnect(self) -> None:
        for family in (self.rows.family, self._db):
            with suppress(Exception):  # closing flushes, which a full disk refuses; the log has it all
                family.close()

    def _manifests(self) -> dict[str, int]:
        return {name: size for name, size in self._files().items() if name.startswith("MANIFEST")}

    def _files(self) -> dict[str, int]:
        sizes = {}
        for file in (self.path / "db").glob("*"):
            with suppress(FileNotFoundError):  # compacted away meanwhile
                sizes[file.name] = file.stat().st_size
        return sizes

    def _unwritable(self, error: Exception) -> Failure:
        if "Corruption" in str(error):  # found by a compaction
            return folder.damaged(self.path, error)
        return Failure(
            f"The state in {self.path} cannot be written: {error}. All that was committed is safe; "
            "make room or mend the disk, and start gapwatch again."
        )

    @property
    def wants_commit(self) -> bool:
        """A commit much larger than this one would keep scrapes waiting."""
        return len(self.rows.pending) >= ENOUGH_WRITES

    def commit(self) -> None:
        self._write()
        folder.note_committed(self.path, self._db.latest_sequence_number())
        self.discard()

    def _write(self) -> None:
        batch = rocksdict.WriteBatch(raw_mode=True)
        put, delete = batch.put, batch.delete
        for name, table in (("default", self.meta), ("rows", self.rows)):
            batch.set_default_column_family(self._db.get_column_family_handle(name))
            # The memtable takes sorted keys much faster.
            for key in sorted(table.pending):
                value = table.pending[key]
                if value is None:
                    delete(key)
                else:
                    put(key, value)
        try:
            self._db.write(batch)
            self._db.flush_wal(sync=True)  # unlike a synced write, this lets other threads run meanwhile
        except Exception as error:
            raise self._unwritable(error) from error

    def as_committed(self) -> Store:
        """For reading past the pending writes."""
        view = Store()
        view.rows, view.meta = (RocksTable(table.family, self.path) for table in (self.rows, self.meta))
        return view

    def discard(self) -> None:
        """Forget the writes since the last commit."""
        self.meta.pending.clear()
        self.rows.pending.clear()

    def size(self) -> int:
        return sum(self._files().values())

    def close(self) -> None:
        self._disconnect()
        self._unlock()

    def _unlock(self) -> None:
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None


def _options(buffer: int, *, hashed_keys: bool = False) -> rocksdict.Options:
    blocks = rocksdict.BlockBasedOptions()
    # Most lookups are for ids never seen before; the filter answers them without touching the disk.
    blocks.set_bloom_filter(10, False)
    if hashed_keys:
        blocks.disable_cache()  # a key is never near the last ones read
    else:
        blocks.set_block_cache(rocksdict.Cache(16 * _MEGABYTE))
    options = rocksdict.Options(raw_mode=True)
    options.set_block_based_table_factory(blocks)
    options.set_compression_type(rocksdict.DBCompressionType.lz4())
    options.set_write_buffer_size(buffer)
    options.set_memtable_prefix_bloom_ratio(0.1)
    options.set_memtable_whole_key_filtering(True)
    options.set_max_total_wal_size(128 * _MEGABYTE)
    options.set_atomic_flush(True)
    options.set_max_manifest_file_size(4 * _MEGABYTE)
    options.set_level_compaction_dynamic_level_bytes(True)
    if hashed_keys:
        options.set_level_zero_file_num_compaction_trigger(8)  # each rewrites all of the next level
        options.set_max_bytes_for_level_base(128 * _MEGABYTE)  # which meanwhile is on disk twice
    options.set_keep_log_file_num(2)
    options.set_max_log_file_size(_MEGABYTE)
    return options
