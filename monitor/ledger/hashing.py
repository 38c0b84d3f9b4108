"""The keyed hash under which ids are filed: AES-CMAC (RFC 4493). Part of the state's format."""

import numpy as np
import polars as pl
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.cmac import CMAC
from numpy.lib.stride_tricks import sliding_window_view

from monitor.arrays import Numbers, run_starts

BLOCK = 16
DIGEST = np.dtype(f"V{BLOCK}")


class Hasher:
    """A call per id costs more than the cipher, so ids of one length go through it side by side."""

    def __init__(self, key: bytes) -> None:
        self._cipher = algorithms.AES(key)
        self._encrypt = Cipher(self._cipher, modes.ECB()).encryptor().update
        self._whole_key = _doubled(self._encrypt(bytes(BLOCK)))
        self._padded_key = _doubled(self._whole_key)

    def digests(self, ids: pl.Series) -> Numbers:
        digests = np.empty(len(ids), dtype=DIGEST)
        if not len(ids):
            return digests
        text = np.frombuffer(ids.str.join().item().encode(), dtype=np.uint8)
        lengths = ids.str.len_bytes().to_numpy().astype(np.int64)
        starts, order = np.cumsum(lengths) - lengths, np.argsort(lengths, kind="stable")
        for rows in np.split(order, np.flatnonzero(run_starts(lengths[order]))[1:]):
            messages = sliding_window_view(text, lengths[rows[0]])[starts[rows]]
            few = messages.shape[1] > BLOCK * len(rows)
            digests[rows] = np.frombuffer((self._singly if few else self._together)(messages), dtype=DIGEST)
        return digests

    def _singly(self, messages: Numbers) -> bytes:
        macs = [CMAC(self._cipher) for _ in messages]
        for mac, message in zip(macs, messages, strict=True):
            mac.update(message.tobytes())
        return b"".join(mac.finalize() for mac in macs)

    def _together(self, messages: Numbers) -> bytes:
        count, length = messages.shape
        padded = np.zeros((count, max(-(-length // BLOCK), 1) * BLOCK), dtype=np.uint8)
        padded[:, :length] = messages
        padded[:, length : length + 1] = 0x80
        last_key = self._whole_key if length == padded.shape[1] else self._padded_key
        blocks = np.ascontiguousarray(padded.view(DIGEST).T).view(np.uint8)
        blocks[-1] ^= np.frombuffer(last_key * count, dtype=np.uint8)
        state = bytes(count * BLOCK)
        for block in blocks:
            state = self._encrypt((block ^ np.frombuffer(state, dtype=np.uint8)).data)
        return state


def _doubled(block: bytes) -> bytes:
    """Times two, in CMAC's field."""
    number = int.from_bytes(block) << 1
    return (number ^ (number >> 128) * (1 << 128 | 0x87)).to_bytes(BLOCK)
