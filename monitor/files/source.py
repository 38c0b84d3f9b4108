"""Opens a file or pipe, gzipped or not, and tells its format."""

import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, Literal

import polars as pl

from monitor.errors import UserError

# Real events shrink about 5 to 30 times; gzip can reach 1,000.
MAX_GZIP_RATIO = 200
FREE_GZIP_BYTES = 4 << 20
BLOCK_BYTES = 8 << 20

Kind = Literal["csv", "jsonl", "parquet"]


@dataclass
class Source:
    path: Path
    kind: Kind
    stream: BinaryIO
    on_disk: bool  # so that a library can seek in it
    numeric: set[str] = field(default_factory=set)  # fields that a reader may turn into floats
    # Filled in while reading:
    names: list[str] = field(default_factory=list)
    separator: str = ","
    rejections: list[tuple[int, str]] = field(default_factory=list)  # line, reason


# Yields a file's rows in parts. Given fields, it yields those that the file has, under those names.
Reader = Callable[[Source, Sequence[str] | None], Iterator[pl.DataFrame]]


@contextmanager
def opened(path: Path) -> Iterator[Source]:
    """Whatever goes wrong while the file is read becomes a UserError that names it."""
    try:
        with io.BufferedReader(io.FileIO(path), 1 << 16) as file:
            zipped = file.peek(2).startswith(b"\x1f\x8b")
            stream: io.BufferedReader[Any] = io.BufferedReader(_Inflated(file), 1 << 16) if zipped else file
            yield Source(path, _kind(path, stream.peek(1 << 12)), stream, path.is_file() and not zipped)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    except UnicodeDecodeError:
        raise UserError(f"{path}: the text is not UTF-8; save it as UTF-8 (in Excel, “CSV UTF-8”)") from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise UserError(f"{path}: the gzip data is damaged or cut short") from None
    except OSError as error:
        raise UserError(f"{path}: {error.strerror or error}") from None


def match_names(fields: Sequence[str], names: Sequence[str]) -> dict[str, str]:
    """Each field's column: by its exact name, or else in another letter case or with stray spaces."""
    found = {}
    for wanted in fields:
        matches = [name for name in names if name == wanted]
        matches = matches or [name for name in names if loosely(name) == loosely(wanted)]
        if len(matches) > 1:
            raise UserError(f"{len(matches)} columns are named `{wanted}`; rename all but one")
        if matches:
            found[wanted] = matches[0]
    return found


def loosely(name: str) -> str:
    return name.strip().casefold()


def _kind(path: Path, start: bytes) -> Kind:
    text = start.removeprefix(b"\xef\xbb\xbf").lstrip()
    if not text:
        raise UserError("the file is empty")
    if start.startswith(b"PAR1"):
        return "parquet"
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise UserError("this is a workbook or a zip archive; save it as CSV, JSON Lines or Parquet")
    if start.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise UserError("the text is UTF-16; save it as UTF-8 (in Excel, “CSV UTF-8”)")
    if re.match(rb"\[\s*[{\]]", text):
        raise UserError("this is one JSON array; write one object a line, as `jq -c '.[]'` does")
    suffixes = {suffix.lower() for suffix in path.suffixes[-2:]}
    return "jsonl" if text.startswith(b"{") or suffixes & {".jsonl", ".ndjson"} else "csv"


class _Inflated(io.RawIOBase):
    def __init__(self, file: BinaryIO) -> None:
        self._counted = _Counted(file)
        self._gzip = gzip.GzipFile(fileobj=self._counted)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = self._gzip.readinto(buffer)
        if self._gzip.tell() > max(FREE_GZIP_BYTES, MAX_GZIP_RATIO * self._counted.size):
            raise UserError(
                f"it unpacks to over {MAX_GZIP_RATIO} times its size; if that is right, gunzip it"
            )
        return size


class _Counted(io.RawIOBase):
    """A pipe cannot tell how much of it has been read."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.size = 0

    def read(self, size: int = -1) -> bytes:
        data = self._file.read(size)
        self.size += len(data)
        return data
