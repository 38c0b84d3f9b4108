"""Which versions of a model have tallies of their own."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from zlib import crc32

import msgspec
import numpy as np
import polars as pl

from monitor.arrays import Ints, recode
from monitor.ledger.records import SHADOW
from monitor.times import MINUTE

ALL = "all"
# A version that predicted this recently does not give way to a new one.
IDLE_AFTER = 5 * MINUTE


class Version(msgspec.Struct):
    name: str
    shelf: int
    first: int
    last: int

    @property
    def is_shadow(self) -> bool:
        return self.shelf >= SHADOW


class VersionsState(msgspec.Struct):
    live: list[Version] = []
    shelves: int = 0


def checksum(name: str) -> int:
    return crc32(name.encode())


def spans_of(sightings: pl.DataFrame) -> pl.DataFrame:
    """Each `version` once, with its earliest `first` and its latest `last`."""
    by_version = sightings.drop_nulls("version").group_by("version")
    return by_version.agg(pl.min("first"), pl.max("last")).sort("first", "version")


class Versions:
    def __init__(self, state: VersionsState, limit: int, shadows: Sequence[str]) -> None:
        self._state = state
        self._limit = limit
        self._shadows = shadows
        # A shadow that is promoted starts afresh, as does a version that becomes one.
        state.live = [each for each in state.live if each.shelf & SHADOW == self._mark(each.name)]
        while len(state.live) > limit:
            state.live.remove(self._stalest())

    @property
    def live(self) -> list[Version]:
        """Oldest first."""
        return sorted(self._state.live, key=lambda version: (version.first, version.name))

    def before(self, version: Version) -> Version | None:
        """The version that served before it, or that a shadow runs beside."""
        earlier = self.live[: self.live.index(version)]
        serving = [each for each in (self.live if version.is_shadow else earlier) if not each.is_shadow]
        return serving[-1] if serving else None

    def encode(self, names: pl.Series, times: Ints) -> tuple[Ints, Ints]:
        """Each prediction's version as a checksum, and its shelf."""
        self.see(spans_of(pl.DataFrame({"version": names, "first": times, "last": times})))
        shelves = {version.name: version.shelf for version in self._state.live}
        return recode(names, checksum, 0).astype(np.int64), recode(
            names, lambda name: shelves.get(name, self._mark(name)), 0
        ).astype(np.int64)

    def see(self, spans: pl.DataFrame) -> None:
        """Take note of `spans_of` some predictions, and admit their versions where there is room."""
        live = {version.name: version for version in self._state.live}
        for name, first, last in spans.rows():
            if version := live.get(name):
                version.first, version.last = min(version.first, first), max(version.last, last)
        for name, first, last in spans.rows():
            if name not in live and name != ALL:
                self._admit(name, first, last)

    def _mark(self, name: str) -> int:
        return SHADOW * any(fnmatchcase(name, pattern) for pattern in self._shadows)

    def _stalest(self) -> Version:
        return min(self._state.live, key=lambda version: version.last)

    def _admit(self, name: str, first: int, last: int) -> None:
        if len(self._state.live) >= self._limit:
            if not self._limit or self._stalest().last > last - IDLE_AFTER:
                return
            self._state.live.remove(self._stalest())
        # A shelf is never used twice, so late labels of a version that gave way count in `all` alone.
        self._state.shelves += 1
        self._state.live.append(Version(name, self._state.shelves + self._mark(name), first, last))
