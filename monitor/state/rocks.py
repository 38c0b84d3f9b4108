"""The daemon's store: RocksDB in the state directory, with a lock and a format version."""

import fcntl
import heapq
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import rocksdict
from rocksdict import Rdict

from monitor.errors import Failure
from monitor.state.store import Store, Table

FORMAT_VERSION = 1
_MEGABYTE = 1 << 20


class RocksTable(Table):
    def __init__(self, family: Rdict) -> None:
        super().__init__()
        self.family = family

    def get_many(self, keys: list[bytes]) -> list[bytes | None]:
        stored = self.family.get(keys)  # type: ignore[arg-type]
        assert stored is not None
        return list(map(self.pending.get, keys, stored))

    def put_many(self, items: Iterable[tuple[bytes, bytes | None]]) -> None:
        self.pending.update(items)

    def scan(self, start: bytes, end: bytes) -> Iterator[tuple[bytes, bytes]]:
        changed = {key: value for key, value in self.pending.items() if start <= key < end}
        written = sorted((key, value) for key, value in changed.items() if value is not None)
        return heapq.merge(written, (entry for entry in self._stored(start, end) if entry[0] not in changed))

    def _stored(self, start: bytes, end: bytes) -> Iterator[tuple[bytes, bytes]]:
        cursor = self.family.iter()
        cursor.seek(start)
        while cursor.valid() and (key := cursor.key()) < end:
            yield key, cursor.value()
            cursor.next()
        # A damaged file ends the iteration like the last key does.
        cursor.status()

    def size(self) -> int:
        return self.family.property_int_value("rocksdb.total-sst-files-size") or 0


class RocksStore(Store):
    """Only one process may write. Any number may open it `read_only`, and see it as it was then."""

    rows: RocksTable
    meta: RocksTable

    def __init__(self, path: Path, *, read_only: bool = False) -> None:
        self.path = path
        self._lock = None if read_only else _lock(path)
        try:
            self._open(read_only)
        except BaseException:
            self._unlock()
            raise

    def _open(self, read_only: bool) -> None:
        marker = self.path / "FORMAT"
        new = not marker.exists() and not read_only
        if not new:
            _check_format(marker)
        families = {"default": _options(), "rows": _options()}
        try:
            if not new and not read_only:
                # Opening for writing changes files. Damaged state must be left as it is.
                self._connect(families, create=False, access=rocksdict.AccessType.read_only(False)).close()
            access = rocksdict.AccessType.read_only(False) if read_only else rocksdict.AccessType.read_write()
            self._db = self._connect(families, create=new, access=access)
        except Exception as error:
            raise Failure(
                f"The state in {self.path} cannot be opened: {error}. Restore a backup, or move it away to "
                "start afresh."
            ) from error
        if new:
            _write_durably(marker, f"{FORMAT_VERSION}\n")
        self.meta = RocksTable(self._db)
        self.rows = RocksTable(self._db.get_column_family("rows"))

    def _connect(
        self, families: dict[str, rocksdict.Options], *, create: bool, access: rocksdict.AccessType
    ) -> Rdict:
        options = _options()
        options.create_if_missing(create)
        options.create_missing_column_families(create)
        return Rdict(str(self.path / "db"), options, column_families=families, access_type=access)

    def commit(self) -> None:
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
        durable = rocksdict.WriteOptions()
        durable.sync = True
        try:
            self._db.write(batch, durable)
        except Exception as error:
            raise Failure(f"The state in {self.path} cannot be written: {error}") from error
        self.discard()

    def discard(self) -> None:
        """Forget the writes since the last commit."""
        self.meta.pending.clear()
        self.rows.pending.clear()

    def size(self) -> int:
        total = 0
        for entry in os.scandir(self.path / "db"):
            try:
                total += entry.stat().st_size
            except FileNotFoundError:
                continue  # compacted away meanwhile
        return total

    def close(self) -> None:
        try:
            self.rows.family.close()
            self._db.close()
        finally:
            self._unlock()

    def _unlock(self) -> None:
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None


def _lock(path: Path) -> int:
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        # The folder may be a mounted volume with wider rights than we would give it.
        (path / "db").mkdir(mode=0o700, exist_ok=True)
        descriptor = os.open(path / "LOCK", os.O_CREAT | os.O_RDWR, 0o600)
    except OSError as error:
        raise Failure(f"The state directory {path} cannot be used: {error.strerror}.") from error
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        raise StateInUse(
            f"Another gapwatch process is using {path}. Stop it, or set another state_dir."
        ) from None
    return descriptor


class StateInUse(Failure):
    """Another process holds the state's lock."""


def _check_format(marker: Path) -> None:
    if not marker.exists():
        raise Failure(f"There is no gapwatch state in {marker.parent}.")
    found = marker.read_text(errors="replace").strip()
    if found != str(FORMAT_VERSION):
        raise Failure(
            f"The state in {marker.parent} has format {found[:20]!r}, and this gapwatch reads format "
            f"{FORMAT_VERSION}. Run the newer gapwatch that wrote it. Nothing was changed."
        )


def _write_durably(path: Path, text: str) -> None:
    draft = path.with_suffix(".new")
    with os.fdopen(os.open(draft, os.O_CREAT | os.O_WRONLY | os.O_TRUNC, 0o600), "w") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def _options() -> rocksdict.Options:
    blocks = rocksdict.BlockBasedOptions()
    # Most lookups are for ids never seen before; the filter answers them without touching the disk.
    blocks.set_bloom_filter(10, False)
    blocks.set_block_cache(rocksdict.Cache(16 * _MEGABYTE))
    options = rocksdict.Options(raw_mode=True)
    options.set_block_based_table_factory(blocks)
    options.set_compression_type(rocksdict.DBCompressionType.lz4())
    options.set_write_buffer_size(32 * _MEGABYTE)
    options.set_memtable_prefix_bloom_ratio(0.1)
    options.set_memtable_whole_key_filtering(True)
    options.set_max_total_wal_size(128 * _MEGABYTE)
    options.set_level_compaction_dynamic_level_bytes(True)
    options.set_keep_log_file_num(2)
    options.set_max_log_file_size(_MEGABYTE)
    return options
