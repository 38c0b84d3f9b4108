"""What a sample's column holds, judged by its values and its name."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import polars as pl

from monitor.decode.timestamps import DAY_OR_MONTH_FIRST, as_times
from monitor.decode.values import as_numbers, as_words
from monitor.errors import UserError
from monitor.files.dates import plain_dates

# Whole numbers with up to this many values are taken for codes. Categories lose nothing by it.
MOST_CODES = 30
_CALENDAR = {"year", "quarter", "month", "week", "day", "weekday", "hour", "period", "time"}
_TIME_ENDINGS = {"at", "ts", "date", "datetime", "timestamp"}
_ID_ENDINGS = {"id", "uuid", "guid", "key", "index"}
_PERSONAL = {"email", "phone", "ssn", "iban", "address", "surname", "firstname", "lastname", "username"}
_PERSONAL_NAMES = {"name", "first_name", "last_name", "full_name", "user_name", "customer_name"}
_CODES = {"code", "zip", "zipcode", "postcode", "type", "category", "mcc"}
_AMOUNTS = {"count", "num", "n", "age", "years", "months", "days", "hours", "amount", "total"}


class Verdict(NamedTuple):
    type: Literal["numeric", "categorical"] | None  # None if the column is no feature
    why: str


@dataclass
class Column:
    raw: pl.Series

    @property
    def name(self) -> str:
        return self.raw.name

    @cached_property
    def tokens(self) -> list[str]:
        """The words of the name's last part: `applicant.requestId` has request and id."""
        spaced = re.sub(r"([a-z])([A-Z])", r"\1 \2", self.name.rpartition(".")[2])
        return re.findall(r"[^\W_]+", spaced.casefold()) or [""]

    @property
    def plain_name(self) -> str:
        return "_".join(self.tokens)

    @cached_property
    def words(self) -> pl.Series:
        return as_words(self.raw).values.drop_nulls()

    @cached_property
    def counts(self) -> dict[str, int]:
        """Rows by value, commonest first. Letter case makes no difference."""
        frame = self.words.to_frame("word").group_by(key=pl.col("word").str.to_lowercase())
        counted = frame.agg(pl.col("word").first(), pl.len()).sort(["len", "key"], descending=[True, False])
        return dict(counted.select("word", "len").iter_rows())

    @cached_property
    def numbers(self) -> pl.Series | None:
        """Its numbers, if nearly all its values are."""
        values, bad = as_numbers(self.raw)
        others = 0 if bad is None else bad.sum()
        return values.drop_nulls() if values.count() > 19 * others else None

    def within(self, low: float, high: float) -> bool:
        return self.numbers is not None and self.numbers.is_between(low, high).all()

    @property
    def whole(self) -> bool:
        return self.numbers is not None and (self.numbers == self.numbers.round()).all()

    @property
    def distinct(self) -> int:
        return len(self.counts) if self.numbers is None else self.numbers.n_unique()

    @property
    def unique(self) -> bool:
        return self.distinct >= 0.95 * len(self.words) > 0

    @cached_property
    def holds_times(self) -> bool:
        if self.numbers is not None:
            # Epoch seconds to nanoseconds, from 2008 to 2036.
            return any(self.within(1.2e9 * unit, 2.1e9 * unit) for unit in (1, 1e3, 1e6, 1e9))
        some = self.words.head(1000)
        try:
            read = as_times(plain_dates(some)).values.count()
        except UserError:  # dates, though it is not clear which
            read = int(some.str.contains(DAY_OR_MONTH_FIRST).sum())
        return self.raw.dtype.is_temporal() or read > 0.8 * len(some)

    @property
    def named_as_id(self) -> bool:
        return self.tokens[-1] in _ID_ENDINGS

    def as_feature(self) -> Verdict:
        rows, distinct, tokens = len(self.words), self.distinct, set(self.tokens)
        if not rows:
            return Verdict(None, "it is empty, or holds lists")
        if self.holds_times or self.plain_name in _CALENDAR or self.tokens[-1] in _TIME_ENDINGS:
            return Verdict(None, "it tells the time, so it would always drift")
        if distinct == 1:
            return Verdict(None, "it has one value")
        if tokens & _PERSONAL or self.plain_name in _PERSONAL_NAMES:
            return Verdict(None, "it seems to identify a person")
        if (self.named_as_id and (distinct > MOST_CODES or self.unique)) or self._counts_rows():
            return Verdict(None, "it looks like an id")
        if self.numbers is None:
            if 2 * distinct > rows and (distinct > MOST_CODES or self.unique):
                return Verdict(None, "its values hardly repeat: free text, or an id")
            if distinct > MOST_CODES and self.words.str.count_matches(" ").sum() >= 4 * rows:
                return Verdict(None, "it is free text")
            return Verdict("categorical", f"{distinct:,} values")
        few = distinct <= MOST_CODES and 5 * distinct <= rows and not tokens & _AMOUNTS
        named = self.tokens[-1] in _CODES or self.named_as_id
        if self.whole and (distinct == 2 or few or named):
            return Verdict(
                "categorical", f"{distinct:,} whole numbers" + ", taken for codes" * (distinct > 2)
            )
        return Verdict("numeric", "")

    def _counts_rows(self) -> bool:
        numbers = self.numbers
        if numbers is None or not self.whole or self.distinct < len(numbers):
            return False
        spread = numbers.to_numpy().max() - numbers.to_numpy().min()
        return len(numbers) >= 20 and bool(spread < 1.1 * len(numbers))
