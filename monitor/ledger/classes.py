"""Turns the words of one role (decisions, or labels) into 1 for positive and 0 for negative.

A multiclass model's words become positions in its list of classes. A regression model's numbers stay.
"""

from collections import Counter

import msgspec
import numpy as np
import polars as pl

from monitor.arrays import Floats, Numbers, recode
from monitor.config.events import Role, for_role
from monitor.config.model import ModelConfig
from monitor.words import folded

UNKNOWN_CLASS = -np.inf
# A record holds its value in single precision.
_LARGEST = 1e38

YES = frozenset({"1", "true", "yes", "y", "t"})
NO = frozenset({"0", "false", "no", "n", "f"})
# Never guessed to be the negative class, however common.
_UNDECIDED = frozenset(
    {"maybe", "unknown", "pending", "review", "error", "n/a", "na", "nan", "null", "?", ""}
)


class ClassesState(msgspec.Struct):
    positive: str | None = None
    negative: str | None = None
    # Records written before each of these epochs have the classes the other way round.
    swapped_at: list[int] = []


class Classes:
    def __init__(self, state: ClassesState, config: ModelConfig, role: Role, epoch: int) -> None:
        self._state = state
        self._spellings = {folded(old): folded(new) for old, new in getattr(config.values, role).items()}
        self._task = config.task
        self._listed = {folded(name): float(position) for position, name in enumerate(config.classes)}
        positive = folded(for_role(config.positive, role))
        if state.positive is not None and self._known(positive) != 1:
            if self._known(positive) == 0:
                state.swapped_at.append(epoch)
            state.negative = None
        state.positive = positive
        if (negative := for_role(config.negative, role)) is not None:
            state.negative = folded(negative)

    @property
    def meaning(self) -> list[int]:
        """Changes when stored classes come to mean something else."""
        return self._state.swapped_at

    @property
    def negative(self) -> str | None:
        return self._state.negative

    @negative.setter
    def negative(self, word: str | None) -> None:
        self._state.negative = word

    @property
    def lacks_negative(self) -> bool:
        """Whether the negative class is still to be learnt from the events."""
        return self._task == "binary" and self.negative is None and self._state.positive not in YES | NO

    def is_positive(self, word: str) -> bool:
        return self._known(self._spelt(word)) == 1

    def encode(self, words: pl.Series) -> Floats:
        """NaN where there is no word, and UNKNOWN_CLASS for a third class."""
        if self._task == "regression":
            numbers = words.cast(pl.Float64).to_numpy()
            return np.where(np.abs(numbers) > _LARGEST, UNKNOWN_CLASS, numbers)
        if self._task == "multiclass":
            return recode(words, lambda word: self._listed.get(self._spelt(word), UNKNOWN_CLASS))
        if self.lacks_negative:
            self._state.negative = self.commonest_other(words)
        return recode(words, lambda word: self._known(self._spelt(word)))

    def read(self, stored: Numbers, epochs: Numbers) -> Floats:
        """Stored classes, as the present config means them."""
        classes = stored.astype(float)
        for epoch in self._state.swapped_at if self._task == "binary" else ():
            classes = np.where(epochs < epoch, 1 - classes, classes)
        return classes

    def _spelt(self, word: str) -> str:
        return self._spellings.get(folded(word), folded(word))

    def _known(self, word: str) -> float:
        positive = self._state.positive
        if word in (positive, self._state.negative):
            return float(word == positive)
        if positive in YES | NO and word in YES | NO:
            return float((word in YES) == (positive in YES))
        return UNKNOWN_CLASS

    def commonest_other(self, words: pl.Series) -> str | None:
        others: Counter[str] = Counter()
        for word, count in words.drop_nulls().alias("word").value_counts().sort("word").iter_rows():
            if (spelt := self._spelt(word)) != self._state.positive and spelt not in _UNDECIDED:
                others[spelt] += count
        return others.most_common(1)[0][0] if others else None
