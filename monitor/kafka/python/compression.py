"""Kafka's four codecs, with a limit on what they may expand to, which kafka-python's own lack."""

import gzip
import io
from collections.abc import Callable, Iterator

import cramjam
import lz4.frame
import zstandard

from monitor.kafka.client import MAX_MESSAGE_BYTES

XERIAL_MAGIC, XERIAL_HEADER_BYTES = b"\x82SNAPPY\x00", 16
CHUNK = 1 << 20


class Oversized(Exception):
    """The data expands beyond the limit."""


def decompress(codec: int, data: memoryview) -> bytes | memoryview:
    """Raises Oversized, or for damaged data whatever the codec's library raises."""
    if not codec:
        return data
    chunks, size = [], 0
    for chunk in _CODECS[codec](data):
        chunks.append(chunk)
        size += len(chunk)
        if size > MAX_MESSAGE_BYTES:
            raise Oversized
    return b"".join(chunks)


def _chunks(read: Callable[[int], bytes]) -> Iterator[bytes]:
    while chunk := read(CHUNK):
        yield chunk


def _snappy(data: memoryview) -> Iterator[bytes]:
    for block in _xerial_blocks(data) if data[: len(XERIAL_MAGIC)] == XERIAL_MAGIC else [data]:
        if cramjam.snappy.decompress_raw_len(block) > MAX_MESSAGE_BYTES:
            raise Oversized
        yield bytes(cramjam.snappy.decompress_raw(block))


def _xerial_blocks(data: memoryview) -> Iterator[memoryview]:
    """Java's producer frames snappy in blocks, each after its length."""
    end = XERIAL_HEADER_BYTES
    while end < len(data):
        start = end + 4
        end = start + int.from_bytes(data[end:start])
        yield data[start:end]


_CODECS: dict[int, Callable[[memoryview], Iterator[bytes]]] = {
    1: lambda data: _chunks(gzip.GzipFile(fileobj=io.BytesIO(data)).read),
    2: _snappy,
    3: lambda data: _chunks(lz4.frame.LZ4FrameFile(io.BytesIO(data)).read),
    4: lambda data: _chunks(zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True).read),
}
