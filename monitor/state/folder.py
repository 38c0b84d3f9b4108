"""The state directory around the database: its lock, its format and its rights.

FORMAT       the format's version; FORMAT.new until the database has been created
LOCK         held by the one process that may write
db/          RocksDB
db/COMMITTED how far the database had got, so that one which has lost its last writes is noticed
"""

import fcntl
import os
from contextlib import suppress
from pathlib import Path

from monitor.errors import Failure

FORMAT_VERSION = 1


class StateInUse(Failure):
    """Another process holds the state's lock."""


def damaged(path: Path, cause: object) -> Failure:
    return Failure(
        f"The state in {path} is damaged: {cause}. Restore a backup with `gapwatch state restore`, or move "
        "it away to start afresh."
    )


def lock(path: Path) -> int:
    """Make the directory if need be. Closing the descriptor releases the lock."""
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not any(path.iterdir()):
            with suppress(OSError):  # a mounted volume may be another user's; db/ is private all the same
                path.chmod(0o700)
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


def holds_state(path: Path) -> bool:
    """Raises if it is one that this release must not open."""
    if not (path / "FORMAT").exists():
        if any((path / "db").glob("*")) and not (path / "FORMAT.new").exists():
            raise damaged(path, "its file FORMAT is missing")
        return False
    found = (path / "FORMAT").read_text(errors="replace").strip()
    if not found.isdecimal():
        raise damaged(path, "its file FORMAT holds no number")
    if found != str(FORMAT_VERSION):
        raise Failure(
            f"The state in {path} has format {found[:20]}, and this gapwatch reads format "
            f"{FORMAT_VERSION}. Run the newer gapwatch that wrote it. Nothing was changed."
        )
    return True


def begin_creating(path: Path) -> None:
    with os.fdopen(os.open(path / "FORMAT.new", os.O_CREAT | os.O_WRONLY | os.O_TRUNC, 0o600), "w") as file:
        file.write(f"{FORMAT_VERSION}\n")
        file.flush()
        os.fsync(file.fileno())
    (path / "db").mkdir(mode=0o700, exist_ok=True)


def finish_creating(path: Path) -> None:
    (path / "FORMAT.new").replace(path / "FORMAT")


def make_private(path: Path) -> None:
    """A copy, or a volume's set-up, may have widened the rights."""
    with suppress(OSError):
        (path / "db").chmod(0o700)


def committed(path: Path) -> int:
    try:
        return int((path / "db/COMMITTED").read_bytes())
    except (FileNotFoundError, ValueError):
        return 0


def note_committed(path: Path, sequence: int) -> None:
    """Follows the commit and is not synced, so it may be behind the database, but never ahead."""
    flags = os.O_CREAT | os.O_WRONLY
    with suppress(OSError), os.fdopen(os.open(path / "db/COMMITTED", flags, 0o600), "w") as file:
        file.write(f"{sequence:020}\n")
