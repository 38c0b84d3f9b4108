"""Pairs a logged request with its response, whichever comes first."""

import hashlib
import json
import struct
from typing import Any, Literal, NamedTuple

from monitor.decode.formats.base import Waiting

Side = Literal["request", "response"]

# An entry starts with what waits (or that the pair is complete), since when, and each side's digest.
_HEAD = struct.Struct(">Bq16s16s")
_STATES: tuple[str, ...] = ("request", "response", "paired")
_NO_DIGEST = bytes(16)


class Half(NamedTuple):
    side: Side
    time: int  # of its record
    stamp: Any  # the time that it gives itself, if any
    size: int  # rows
    own: dict[str, list[Any]]  # by field, each row's value
    shared: dict[str, Any]  # by field, one value for all rows
    id: str | None  # the caller's name for the request


class Meeting(NamedTuple):
    pair: tuple[Half, Half] | None = None  # request, response
    displaced: bool = False  # another half of the same side was still waiting under this name, and is lost


class Halves:
    """A waiting half is stored under a keyed hash of the name that both halves carry.

    It may hold the ids that labels will join on, so it is also encrypted with a key made from that name.
    The name is stored nowhere: only the other half can open the entry.
    """

    def __init__(self, waiting: Waiting, secret: bytes) -> None:
        self._waiting = waiting
        self._secret = hashlib.blake2b(secret, digest_size=32).digest()

    def meet(self, name: tuple[str, ...], half: Half) -> Meeting:
        keys = hashlib.blake2b(json.dumps(name).encode(), key=self._secret, digest_size=48).digest()
        place, cipher_key = keys[:16], keys[16:]
        # A repeat that was sent again has a new record time, but the same stamp.
        identity = json.dumps(half._replace(time=0) if half.stamp else half).encode()
        digest = hashlib.blake2b(identity, key=cipher_key, digest_size=16).digest()
        side = _STATES.index(half.side)
        state, digests = None, [_NO_DIGEST, _NO_DIGEST]
        if entry := self._waiting.get(place):
            state, _, *digests = _HEAD.unpack_from(entry)
        if digests[side] == digest:
            return Meeting()
        digests[side] = digest
        if entry and state == 1 - side:
            other = Half(*json.loads(_masked(entry[_HEAD.size :], cipher_key + digests[state])))
            # The digests stay for a while, so that a repeat of either half is not taken for a lone one.
            self._waiting[place] = _HEAD.pack(_STATES.index("paired"), max(half.time, other.time), *digests)
            return Meeting((other, half) if side else (half, other))
        sealed = _masked(json.dumps(half).encode(), cipher_key + digest)
        self._waiting[place] = _HEAD.pack(side, half.time, *digests) + sealed
        return Meeting(displaced=state == side)

    def expire(self, before: int) -> list[str]:
        """Gives the side of each half that never met its other."""
        old = {}
        for place in self._waiting:
            state, since, *_ = _HEAD.unpack_from(self._waiting.get(place) or b"")
            if since < before:
                old[place] = _STATES[state]
        for place in old:
            del self._waiting[place]
        return [state for state in old.values() if state != "paired"]


def _masked(text: bytes, key: bytes) -> bytes:
    """A stream cipher, its own inverse. The key includes the text's digest, so no stream is used twice."""
    stream = hashlib.shake_256(key).digest(len(text))
    return (int.from_bytes(text) ^ int.from_bytes(stream)).to_bytes(len(text))
