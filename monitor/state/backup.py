"""Backups. One is itself a state directory, as of one commit.

It is copied entry by entry from a read-only view, and not file by file. So the daemon need not take part,
and every block's checksum is checked on the way.
"""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path

from monitor.errors import UserError
from monitor.state.access import require_own_state, require_state, require_whole
from monitor.state.rocks import RocksStore, lock

Progress = Callable[[int], None]

# Tallies can be large, and records are small.
_ENTRIES_PER_COMMIT = {"meta": 200, "rows": 100_000}


def back_up(state_dir: Path, target: Path, progress: Progress) -> None:
    """The target appears only when it is whole."""
    require_state(state_dir)
    if target.resolve().is_relative_to(state_dir.resolve() / "db"):
        raise UserError(f"{target} is inside the state's own files; name another folder")
    if target.exists():
        raise UserError(f"{target} exists already; name a new folder")
    if not target.parent.is_dir():
        raise UserError(f"there is no folder {target.parent}")
    with _copy_of(state_dir, target.parent, progress) as copy:
        copy.rename(target)
    _sync(target.parent)


def restore(backup: Path, state_dir: Path, progress: Progress) -> Path | None:
    """Returns where the state that was there has gone, if there was one."""
    if not (backup / "FORMAT").is_file():
        raise UserError(f"{backup} is no backup; name a folder that `gapwatch state backup` made")
    if backup.resolve() == state_dir.resolve():
        raise UserError(f"{backup} is the state directory itself")
    marker, database, aside = state_dir / "FORMAT", state_dir / "db", None
    if marker.exists():
        require_own_state(state_dir)
    held = lock(state_dir)
    try:
        # The directory itself stays, as it may be a mounted volume. If the steps below are cut short, it
        # has a FORMAT and no database, which `run` refuses.
        with _copy_of(backup, state_dir, progress) as copy:
            if any(database.glob("*")):
                aside = Path(tempfile.mkdtemp(prefix="replaced-", dir=state_dir))
                if marker.exists():
                    shutil.copy(marker, aside)
                database.rename(aside / "db")
            (copy / "FORMAT").replace(marker)
            (copy / "db").replace(database)
        _sync(state_dir)
    finally:
        os.close(held)
    return aside


@contextmanager
def _copy_of(source: Path, folder: Path, progress: Progress) -> Iterator[Path]:
    with (
        closing(RocksStore(source, read_only=True)) as original,
        tempfile.TemporaryDirectory(prefix="unfinished-", dir=folder) as scratch,
    ):
        require_whole(original)
        path = Path(scratch) / "copy"
        with closing(RocksStore(path)) as copy:
            for table, count in _ENTRIES_PER_COMMIT.items():
                entries = getattr(original, table).scan_prefix(b"")
                while chunk := list(islice(entries, count)):
                    getattr(copy, table).put_many(chunk)
                    copy.commit()
                    progress(len(chunk))
        yield path


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
