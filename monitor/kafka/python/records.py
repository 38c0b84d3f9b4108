"""Turns the bytes of a fetch into columns. The format is Kafka's record batch, version 2.

A batch is a header and then records, perhaps compressed. A record is its length, one unused byte, its
time and offset relative to the header's, its key, its value and its headers. Numbers in it are varints.
"""

import struct
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
from kafka.record.util import calc_crc32c, decode_varint
from numpy.typing import NDArray

from monitor.kafka.client import Batch, Fetched, Headers, Partition
from monitor.kafka.python.compression import Oversized, decompress

HEADER = struct.Struct(">qi4xbIhiqqq6xi")
UNCOUNTED_BYTES, CRC_START = 12, 21  # the length leaves out the first fields, and so does the checksum
CODEC, APPEND_TIME, TRANSACTIONAL, CONTROL = 0x07, 0x08, 0x10, 0x20
ENOUGH_BYTES = 16 << 20  # unpacked from one partition at a time


class _Header(NamedTuple):
    base_offset: int
    length: int
    magic: int
    crc: int
    attributes: int
    last_offset_delta: int
    first_time: int
    max_time: int
    producer: int
    records: int

    @property
    def next_offset(self) -> int:
        return self.base_offset + self.last_offset_delta + 1


def unpack(
    partition: Partition, offset: int, data: bytes, aborted: list[tuple[int, int]], with_headers: bool
) -> Fetched | None:
    """The committed records from `offset` on. `aborted` holds transactions' (first offset, producer).

    An unreadable batch ends the step before it, so that the next step starts with it and reports it.
    """
    upcoming, aborting = sorted(aborted, reverse=True), set()
    headers: list[_Header] = []
    payloads: list[bytes | memoryview] = []
    starts: list[int] = []
    next_offset, size = offset, 0
    for header, raw, rest in _batches(memoryview(data)):
        try:
            if header.magic != 2 or calc_crc32c(raw[CRC_START:]) != header.crc:
                raise ValueError("wrong checksum")
            while upcoming and upcoming[-1][0] < header.next_offset:
                aborting.add(upcoming.pop()[1])
            if header.attributes & CONTROL:
                aborting.discard(header.producer)
            elif not (header.attributes & TRANSACTIONAL and header.producer in aborting):
                payload = decompress(header.attributes & CODEC, raw[HEADER.size :])
                starts += _record_starts(payload, header.records, size)
                headers.append(header)
                payloads.append(payload)
                size += len(payload)
        except Exception as error:  # each codec has errors of its own
            if next_offset > offset:
                break
            problem: Literal["oversized", "corrupt"] = (
                "oversized" if isinstance(error, Oversized) else "corrupt"
            )
            return Fetched(partition, max(_offset_after(header, rest), offset + 1), problem=problem)
        next_offset = max(next_offset, header.next_offset)
        if size > ENOUGH_BYTES:
            break
    if next_offset == offset:
        return None
    if not starts:
        return Fetched(partition, next_offset)
    batch = _columns(partition, b"".join(payloads), starts, headers, with_headers)
    return Fetched(partition, next_offset, batch.filter(batch.offsets >= offset) or None)


def _batches(data: memoryview) -> Iterator[tuple[_Header, memoryview, memoryview]]:
    """Each whole batch, and what follows it: the broker cuts the last one short."""
    while len(data) >= HEADER.size:
        header = _Header._make(HEADER.unpack_from(data))
        end = UNCOUNTED_BYTES + max(header.length, 0)
        if end > len(data):
            return
        raw, data = data[:end], data[end:]
        yield header, raw, data


def _offset_after(damaged: _Header, rest: memoryview) -> int:
    """Where to go on, believing the damaged header only where two of its fields agree."""
    if damaged.magic == 2 and damaged.records == damaged.last_offset_delta + 1:
        return damaged.next_offset
    if damaged.length >= HEADER.size - UNCOUNTED_BYTES and len(rest) >= 8:
        return int.from_bytes(rest[:8], signed=True)
    return 0


def _record_starts(payload: bytes | memoryview, count: int, base: int) -> list[int]:
    """Where each record begins, past its length. This is the one loop that has to be sequential."""
    starts = []
    at = 0
    for _ in range(count):
        low = payload[at]
        if low < 0x80:
            at += 1
            length = low >> 1
        elif (high := payload[at + 1]) < 0x80:
            at += 2
            length = (low & 0x7F) >> 1 | high << 6
        else:
            length, at = decode_varint(payload, at)
            length = abs(length)
        starts.append(base + at)
        at += length
    if at != len(payload):
        raise ValueError("the records do not fill their batch")
    return starts


def _columns(
    partition: Partition, data: bytes, starts: list[int], headers: list[_Header], with_headers: bool
) -> Batch:
    octets = np.frombuffer(data, np.uint8)
    time_deltas, at = _varints(octets, np.array(starts, np.int64) + 1)
    offset_deltas, at = _varints(octets, at)
    key_sizes, key_starts = _varints(octets, at)
    key_ends = key_starts + np.maximum(key_sizes, 0)
    value_sizes, value_starts = _varints(octets, key_ends)
    value_ends = value_starts + np.maximum(value_sizes, 0)

    keys: list[bytes | None] = [None] * len(starts)
    if (key_sizes >= 0).any():
        keys[:] = _slices(data, key_starts, key_ends)
        for row in np.flatnonzero(key_sizes < 0).tolist():
            keys[row] = None
    of_batch = _Header._make(np.repeat(np.array(headers, np.int64).T, [h.records for h in headers], axis=1))
    return Batch(
        partition,
        _slices(data, value_starts, value_ends),
        keys,
        np.where(of_batch.attributes & APPEND_TIME, of_batch.max_time, of_batch.first_time + time_deltas),
        of_batch.base_offset + offset_deltas,
        [_record_headers(data, at) for at in value_ends.tolist()] if with_headers else None,
    )


def _varints(octets: NDArray[np.uint8], at: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The zigzag varint at each position, and the positions after them."""
    number = np.zeros(len(at), np.uint64)
    unfinished = np.ones(len(at), np.bool_)
    for shift in range(0, 64, 7):
        octet = octets.take(at, mode="clip") * unfinished
        number |= (octet & 0x7F).astype(np.uint64) << np.uint64(shift)
        at = at + unfinished
        unfinished = octet >= 0x80
        if not unfinished.any():
            break
    return (number >> 1).astype(np.int64) ^ -(number & 1).astype(np.int64), at


def _slices(data: bytes, starts: NDArray[np.int64], ends: NDArray[np.int64]) -> list[bytes]:
    return [data[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]


def _record_headers(data: bytes, at: int) -> Headers:
    headers: Headers = []
    count, at = decode_varint(data, at)
    for _ in range(count):
        size, at = decode_varint(data, at)
        name = data[at : at + size].decode(errors="replace")
        size, at = decode_varint(data, at + size)
        headers.append((name, data[at : at + size] if size >= 0 else None))
        at += max(size, 0)
    return headers
