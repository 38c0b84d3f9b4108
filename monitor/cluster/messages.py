"""What one step sends the next: for each model, tables whose rows say when they are due."""

from collections.abc import Iterable, Iterator
from io import BytesIO
from typing import Any, Generic, TypeVar

import cramjam
import msgspec
import polars as pl

from monitor.cluster.topics import pieces
from monitor.kafka import Gap, Partition
from monitor.kafka.cluster import Outgoing

# By name. Each is sorted by its column `due`: the event time at which a row is to be counted.
Tables = dict[str, pl.DataFrame]
Facts = TypeVar("Facts")


class Share(msgspec.Struct, Generic[Facts]):
    """One model's part of a message."""

    until: int  # the sender has now sent all that is due before this
    facts: Facts
    tables: Tables = {}


class Message(msgspec.Struct, Generic[Facts]):
    shard: int
    revision: int  # nothing follows under an earlier revision of the config
    shares: dict[str, Share[Facts]] = {}
    gaps: list[Gap] = []
    stalled: set[str] = set()  # the models whose events the sender cannot read


def together(parts: Iterable[Tables]) -> Tables:
    frames: dict[str, list[pl.DataFrame]] = {}
    for tables in parts:
        for name, frame in tables.items():
            frames.setdefault(name, []).append(frame)
    whole = {name: pl.concat(each, how="diagonal_relaxed") for name, each in frames.items()}
    return {name: frame.sort("due", maintain_order=True) for name, frame in whole.items() if frame.height}


def split(tables: Tables, time: int) -> tuple[Tables, Tables]:
    """The rows that are due up to and at this time, and the others."""
    due: Tables = {}
    rest: Tables = {}
    for name, frame in tables.items():
        count = int(frame["due"].to_numpy().searchsorted(time, side="right"))
        if count:
            due[name] = frame.head(count)
        if count < frame.height:
            rest[name] = frame.slice(count)
    return due, rest


def pack(value: object) -> bytes:
    packed = msgspec.msgpack.encode(value, enc_hook=lambda frame: frame.write_ipc(None).getvalue())
    return bytes(cramjam.lz4.compress_block(packed))


def unpack(packed: bytes, kind: Any) -> Any:
    return msgspec.msgpack.decode(
        cramjam.lz4.decompress_block(packed), type=kind, dec_hook=lambda _, data: pl.read_ipc(BytesIO(data))
    )


def addressed(message: Message[Any], partition: Partition) -> Iterator[Outgoing]:
    """Each record's key is the sender, the piece's number, and the number of pieces."""
    parts = pieces(pack(message))
    for number, part in enumerate(parts):
        yield Outgoing(partition, msgspec.msgpack.encode((message.shard, number, len(parts))), part)
