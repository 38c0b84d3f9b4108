"""Turns a protected attribute's values into stored numbers, and those into groups."""

import msgspec
import numpy as np
import polars as pl

from monitor.arrays import Floats, Ints, Numbers, recode
from monitor.config.events import Group
from monitor.words import OVERFLOW, UNKNOWN, band_names, folded

_FLOAT32_MAX = float(np.finfo(np.float32).max)
_SPARE_ROOM = 10


class AttributeState(msgspec.Struct):
    field: str
    banded: bool
    slot: int  # its place in a record
    since: int  # in records of an earlier epoch, the slot held something else
    words: list[str] = []
    on_predictions: bool = False
    earlier_words: int = 0  # how many there were when the config last changed


class Attribute:
    """Records keep the raw number or word, so that new edges or spellings apply to waiting predictions."""

    def __init__(self, name: str, state: AttributeState, config: Group, limit: int) -> None:
        self.name = name
        self._state = state
        self._limit = limit
        self._edges = None if config.edges is None else np.array(config.edges, dtype=np.float32)
        self._spellings = {folded(old): new for old, new in config.values.items()}
        self._bands = band_names(config.edges) if config.edges else []
        self._index_all()
        self._baseline = None if config.baseline is None else self._group_of(config.baseline)
        # Tallies by this attribute start again when any of these changes.
        self.identity = repr((name, state.slot, state.since, config.edges, sorted(self._spellings.items())))

    @property
    def slot(self) -> int:
        return self._state.slot

    @property
    def on_predictions(self) -> bool:
        """False while the attribute has only ever come in later events."""
        return self._state.on_predictions

    @on_predictions.setter
    def on_predictions(self, seen: bool) -> None:
        self._state.on_predictions = seen

    @property
    def baseline(self) -> str | None:
        """The configured baseline, as the events spell it."""
        if self._baseline is None:
            return None
        code = self._group_codes.get(folded(self._baseline))
        return self._baseline if code is None else self.groups[code]

    def encode(self, values: pl.Series, *, on_predictions: bool) -> Floats:
        self._state.on_predictions |= on_predictions and values.count() > 0
        if self._edges is not None:
            return np.asarray(np.clip(values.to_numpy(), -_FLOAT32_MAX, _FLOAT32_MAX))
        return recode(values, self._code)

    def read(self, stored: Numbers, epochs: Numbers) -> Ints:
        """Positions in `groups`; 0 is `unknown`."""
        given = ~np.isnan(stored) & (epochs >= self._state.since)
        if self._edges is not None:
            return np.where(given, np.searchsorted(self._edges, stored, side="right") + 1, 0)
        return np.take([*self._groups_of_words, 0], np.where(given, stored, -1).astype(np.int64))

    def spell(self, groups: Ints) -> pl.Series:
        """Positions in `groups` as values that mean the same to another codebook of this config."""
        if self._edges is not None:
            return pl.Series(np.r_[np.nan, -np.inf, self._edges].astype(np.float32)[groups], nan_to_null=True)
        words = dict(zip(self._groups_of_words[::-1], self._state.words[::-1], strict=True))
        names = [None, *(words[group] for group in range(1, len(self.groups)))]
        return pl.Series(names, dtype=pl.String).gather(groups)

    def groups_of(self, values: pl.Series) -> Ints:
        stored = self.encode(values, on_predictions=False)
        return self.read(stored, np.full(len(stored), self._state.since))

    def follow(self, leader: "Attribute") -> None:
        """Leave the cap on groups to `leader`: have all of its groups, and room for more while it has any."""
        self._limit = len(self.groups) + len(leader.groups)
        for word in leader._state.words:
            self._code(word)
        self._limit = _SPARE_ROOM * leader._limit if len(leader.groups) <= leader._limit else 0

    def begin_config(self, leader: "Attribute | None" = None) -> None:
        """What `leader` has counted as overflow stays so, even if the new config has room for it."""
        self._state.earlier_words = len(self._state.words)
        admitted = leader._state.words[: leader._state.earlier_words] if leader else []
        if OVERFLOW in admitted:
            groups = {folded(self._group_of(word)) for word in admitted} | {UNKNOWN}
            words = self._state.words
            words[:] = [word if folded(self._group_of(word)) in groups else OVERFLOW for word in words]
            self._index_all()

    def _group_of(self, word: str) -> str:
        return self._spellings.get(folded(word), word)

    def _code(self, word: str) -> int:
        if folded(word) not in self._word_codes:
            group = folded(self._group_of(word))
            reserved = group in self._group_codes or group in (OVERFLOW, folded(self._baseline))
            if not reserved and len(self.groups) > self._limit:
                return self._code(OVERFLOW)
            self._state.words.append(word)
            self._index(word)
        return self._word_codes[folded(word)]

    def _index_all(self) -> None:
        self.groups = [UNKNOWN, *self._bands]
        self._group_codes = {folded(group): code for code, group in enumerate(self.groups)}
        self._word_codes: dict[str, int] = {}
        self._groups_of_words: list[int] = []
        for word in self._state.words:
            self._index(word)

    def _index(self, word: str) -> None:
        group = self._group_of(word)
        if folded(group) not in self._group_codes:
            self._group_codes[folded(group)] = len(self.groups)
            self.groups.append(group)
        self._word_codes[folded(word)] = len(self._groups_of_words)
        self._groups_of_words.append(self._group_codes[folded(group)])
