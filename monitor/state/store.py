"""The store's interface, and its in-memory form for replay and audit."""

import struct
from collections.abc import Iterable, Iterator


class Table:
    """Ordered keys and values. Writes are visible at once, and durable at the store's next commit."""

    def __init__(self) -> None:
        self.pending: dict[bytes, bytes | None] = {}

    def get(self, key: bytes) -> bytes | None:
        return self.get_many([key])[0]

    def get_many(self, keys: list[bytes]) -> list[bytes | None]:
        return list(map(self.pending.get, keys))

    def put(self, key: bytes, value: bytes | None) -> None:
        """None deletes."""
        self.put_many([(key, value)])

    def put_many(self, items: Iterable[tuple[bytes, bytes | None]]) -> None:
        for key, value in items:
            if value is None:
                self.pending.pop(key, None)
            else:
                self.pending[key] = value

    def scan(self, start: bytes, end: bytes) -> Iterator[tuple[bytes, bytes]]:
        """The entries with start <= key < end, in order, as they were when the scan began."""
        found = [
            (key, value) for key, value in self.pending.items() if start <= key < end and value is not None
        ]
        return iter(sorted(found))

    def scan_prefix(self, prefix: bytes) -> Iterator[tuple[bytes, bytes]]:
        return self.scan(prefix, prefix + b"\xff" * 32)

    def size(self) -> int:
        """Bytes on disk."""
        return 0


class Store:
    """`rows` holds the join's records, by hashed id; `meta` holds everything else."""

    rows: Table
    meta: Table

    def commit(self) -> None:
        """Make every write since the last commit durable, all or none."""

    def size(self) -> int:
        return self.rows.size() + self.meta.size()

    def close(self) -> None:
        """Release the store. Writes since the last commit are lost."""


class MemoryStore(Store):
    def __init__(self) -> None:
        self.rows = Table()
        self.meta = Table()


class Space:
    """One owner's part of the `meta` table."""

    def __init__(self, table: Table, prefix: bytes) -> None:
        self.table = table
        self.prefix = prefix

    def within(self, name: bytes) -> "Space":
        return Space(self.table, self.prefix + name + b"/")

    def key(self, *numbers: int) -> bytes:
        """A key that sorts as its numbers do."""
        return self.prefix + struct.pack(f">{len(numbers)}q", *numbers)

    def scan(self) -> Iterator[tuple[bytes, bytes]]:
        return self.table.scan_prefix(self.prefix)

    def between(self, start: tuple[int, ...], end: tuple[int, ...]) -> Iterator[tuple[bytes, bytes]]:
        return self.table.scan(self.key(*start), self.key(*end))

    def delete(self, entries: Iterable[tuple[bytes, bytes]]) -> None:
        self.table.put_many([(key, None) for key, _ in entries])
