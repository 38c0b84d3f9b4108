"""Which versions of a model have tallies of their own."""

from zlib import crc32

import msgspec
import numpy as np
import polars as pl

from monitor.arrays import Ints, recode
from monitor.times import MINUTE

ALL = "all"
# A version that predicted this recently does not give way to a new one.
IDLE_AFTER = 5 * MINUTE


class Version(msgspec.Struct):
    name: str
    shelf: int
    first: int
    last: int


class VersionsState(msgspec.Struct):
    live: list[Version] = []
    shelves: int = 0


class Versions:
    def __init__(self, state: VersionsState, limit: int) -> None:
        self._state = state
        self._limit = limit
        while len(state.live) > limit:
            state.live.remove(self._stalest())

    @property
    def live(self) -> list[Version]:
        """Oldest first."""
        return sorted(self._state.live, key=lambda version: (version.first, version.name))

    def encode(self, names: pl.Series, times: Ints) -> tuple[Ints, Ints]:
        """Each prediction's version as a checksum, and its shelf."""
        seen = pl.DataFrame({"name": names, "time": times}).drop_nulls().group_by("name")
        spans = seen.agg(first=pl.col("time").min(), last=pl.col("time").max()).sort("first", "name").rows()
        live = {version.name: version for version in self._state.live}
        for name, first, last in spans:
            if version := live.get(name):
                version.first, version.last = min(version.first, first), max(version.last, last)
        for name, first, last in spans:
            if name not in live and name != ALL:
                self._admit(name, first, last)
        shelves = {version.name: version.shelf for version in self._state.live}
        checksums = recode(names, lambda name: crc32(name.encode()), 0)
        return checksums.astype(np.int64), recode(names, lambda name: shelves.get(name, 0), 0).astype(
            np.int64
        )

    def _stalest(self) -> Version:
        return min(self._state.live, key=lambda version: version.last)

    def _admit(self, name: str, first: int, last: int) -> None:
        if len(self._state.live) >= self._limit:
            if not self._limit or self._stalest().last > last - IDLE_AFTER:
                return
            self._state.live.remove(self._stalest())
        # A shelf is never used twice, so late labels of a version that gave way count in `all` alone.
        self._state.shelves += 1
        self._state.live.append(Version(name, self._state.shelves, first, last))
