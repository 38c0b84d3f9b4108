"""JSON text to Python objects, within limits of size and nesting."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec.structs import astuple

from monitor.decode.events import Rejected
from monitor.decode.objects import Lookup

MAX_EVENT_BYTES = 1 << 20
MAX_DEPTH = 256

_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))


def parse(text: bytes | None, max_bytes: int = MAX_EVENT_BYTES) -> Any:
    """
    >>> parse(b'{"a": NaN}')
    {'a': nan}
    """
    if not text:
        raise Rejected("not_json")
    if len(text) > max_bytes:
        raise Rejected("oversized")
    if _too_deep(text):
        raise Rejected("too_deep")
    try:
        return msgspec.json.decode(text)
    except (ValueError, RecursionError):
        pass
    # Python's own parser also takes what Python writes: NaN, Infinity and lone surrogates.
    try:
        return json.loads(text.decode("utf-8-sig", "replace"), parse_int=_integer)
    except (ValueError, RecursionError):
        raise Rejected("not_json") from None


def parse_object(text: bytes | None, max_bytes: int = MAX_EVENT_BYTES) -> dict[str, Any]:
    event = parse(text, max_bytes)
    if not isinstance(event, dict):
        raise Rejected("wrong_type")
    return event


class Parsed(NamedTuple):
    lookup: Lookup
    places: Sequence[int]  # of the texts that were parsed
    rejections: list[tuple[int, str]]


class ObjectParser:
    """Parses many JSON objects quickly, by skipping the keys that no field needs."""

    def __init__(self, fields: Iterable[str]) -> None:
        self._keys = list(dict.fromkeys(key for field in fields for key in (field, field.partition(".")[0])))
        # msgspec cannot name a key that JSON has to escape; with one, every text is parsed whole.
        self._quick = not any(re.search(r'["\\\x00-\x1f]', key) for key in self._keys)
        slots = {f"slot{number}": key for number, key in enumerate(self._keys) if self._quick}
        struct = msgspec.defstruct("Event", [(slot, Any, None) for slot in slots], rename=slots, gc=False)
        self._decode = msgspec.json.Decoder(struct).decode

    def parse(self, texts: Sequence[bytes | None]) -> Parsed:
        cells: list[Any] = []  # row after row
        rejections, decode, quick = [], self._decode, self._quick
        for place, text in enumerate(texts):
            if text and quick and (len(text) <= 2 * MAX_DEPTH or _within_limits(text)):
                try:
                    cells += astuple(decode(text))
                    continue
                except (ValueError, RecursionError):
                    pass
            try:
                cells += map(parse_object(text).get, self._keys)
            except Rejected as rejected:
                rejections.append((place, rejected.reason))
        places: Sequence[int] = range(len(texts))
        if rejections:
            places = sorted(set(places).difference(place for place, _ in rejections))
        return Parsed(lambda key: cells[self._keys.index(key) :: len(self._keys)], places, rejections)


def _within_limits(text: bytes) -> bool:
    return len(text) <= MAX_EVENT_BYTES and not _too_deep(text)


def _too_deep(text: bytes) -> bool:
    if text.count(b"{") + text.count(b"[") <= MAX_DEPTH:
        return False
    brackets = np.frombuffer(_STRING.sub(b"", text).translate(None, _NOT_BRACKETS), np.uint8)
    steps = np.where((brackets == ord("[")) | (brackets == ord("{")), np.int8(1), np.int8(-1))
    return bool(steps.cumsum(dtype=np.int32).max(initial=0) > MAX_DEPTH)


def _integer(digits: str) -> int | str:
    return int(digits) if len(digits) < 100 else digits
