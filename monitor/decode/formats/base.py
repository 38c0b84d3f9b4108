"""What every wire format is given, and what it gives back."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from monitor.config.events import Stream
from monitor.config.model import ModelConfig
from monitor.decode.objects import Lookup
from monitor.decode.schemas import SchemaSource

Headers = Sequence[tuple[str, bytes | None]]


class Waiting(Protocol):
    """Where a request or response waits for its other half. A dict will do; each model needs its own."""

    def get(self, key: bytes, /) -> bytes | None: ...
    def __setitem__(self, key: bytes, value: bytes, /) -> None: ...
    def __delitem__(self, key: bytes, /) -> None: ...
    def __iter__(self) -> Iterator[bytes]: ...


@dataclass(frozen=True)
class Setup:
    config: ModelConfig
    stream: Stream
    fields: list[str]  # those that will be looked up
    waiting: Waiting
    secret: bytes
    schemas: SchemaSource | None


class Records(NamedTuple):
    values: Sequence[bytes | None]
    keys: Sequence[bytes | None]
    times: Sequence[int]
    headers: Sequence[Headers | None]
    now: int


class Rows(NamedTuple):
    """The events that some records held. A record may hold none, one or many."""

    lookup: Lookup
    records: Sequence[int]  # each row's record
    rejections: list[tuple[int, str]]
    # What a row's id and time fall back to, where that is not its record's key and time.
    keys: Sequence[str | None] | None = None
    times: Sequence[int] | None = None


class WireFormat:
    def __init__(self, setup: Setup) -> None:
        self.setup = setup

    def read(self, records: Records) -> Rows:
        raise NotImplementedError

    def expire(self, now: int) -> list[str]:
        """Forget what has waited too long, and give a reason for each loss."""
        return []


def header(headers: Headers | None, name: str) -> bytes | None:
    """The last header of that name, in any letter case."""
    name = name.lower()
    return next((value for key, value in reversed(headers or ()) if key.lower() == name), None)
