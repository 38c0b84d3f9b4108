"""The simulated stream as columns: score ~ Beta(2, 2), label ~ Bernoulli(score), threshold 0.5.

A row depends only on the seed and its number, so a span gives the same rows however it is cut.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import polars as pl

from monitor.config.events import Stream
from monitor.decode.events import FEATURE, GROUP, Events
from monitor.simulate.faults import FAULTS
from monitor.simulate.population import CATEGORICAL, GROUPS, NUMERIC, REFERENCE_ROWS
from monitor.times import DAY, END_OF_TIME

BLOCK = 1 << 15
MONDAY = 1_767_571_200_000  # 2026-01-05T00:00:00Z
FEATURES = (*NUMERIC, *CATEGORICAL)
_STREAM, _REFERENCE = 0, 1


@dataclass(frozen=True)
class Episode:
    """A fault, on the predictions made from `start` until before `end`; again every `every`, if given."""

    fault: str
    start: int = 0
    end: int = END_OF_TIME
    every: int = END_OF_TIME

    def covers(self, times: pl.Series) -> pl.Series:
        return (times >= self.start) & ((times - self.start) % self.every < self.end - self.start)


@dataclass(frozen=True)
class Workload:
    seed: int = 0
    per_day: float = 20_000
    start: int = MONDAY
    # The mean; each label takes between half and one and a half times as long.
    label_delay: int = 0
    label_share: float = 1.0
    # How long each of the versions v1, v2, ... serves. Without it, events name no version.
    version_every: int | None = None
    episodes: tuple[Episode, ...] = ()
    # How long v1 had served before the start.
    version_age: int = 0

    def rows(self, start: int, end: int) -> pl.DataFrame:
        """The predictions made from `start` until before `end`, each with its label, or null.

        Columns: row (its number), time, label_time, score, label, the groups, the features, maybe version.
        """
        return self.numbered(self.count_before(start), self.count_before(end))

    def numbered(self, first: int, stop: int) -> pl.DataFrame:
        """The rows with numbers from `first` until before `stop`."""
        rows = _draws(self.seed, _STREAM, first, stop)
        age = (pl.col("row") * DAY / self.per_day).floor().cast(pl.Int64)
        delay = (pl.col("slowness") * self.label_delay).cast(pl.Int64)
        rows = rows.with_columns(
            time=self.start + age,
            label_time=self.start + age + delay,
            label=pl.when(pl.col("reported") < self.label_share).then("label"),
        )
        if self.version_every:
            number = (age + self.version_age) // self.version_every + 1
            rows = rows.with_columns(version=pl.format("v{}", number))
        for episode in self.episodes:
            if (hit := episode.covers(rows["time"])).any():
                changed = FAULTS[episode.fault].change(rows)
                rows = rows.with_columns(
                    **{key: new.zip_with(hit, rows[key]) for key, new in changed.items()}
                )
        return rows.drop("luck", "slowness", "reported")

    def count_before(self, time: int) -> int:
        return max(0, math.ceil((time - self.start) * self.per_day / DAY))

    def time_of(self, row: int) -> int:
        return self.start + int(row * DAY / self.per_day)

    def reference(self, size: int = REFERENCE_ROWS) -> pl.DataFrame:
        """Labelled rows of the healthy model, independent of the stream. They have no times."""
        return _draws(self.seed, _REFERENCE, 0, size).drop("row", "luck", "slowness", "reported")


class Playback:
    """Hands out predictions and labels as they come due."""

    def __init__(self, workload: Workload, predictions: float = math.inf) -> None:
        self.workload = workload
        self._limit = predictions
        self._next = 0
        self._waiting = workload.numbered(0, 0).select("row", "label_time", "label")

    @property
    def finished(self) -> bool:
        return self._next >= self._limit and self._waiting.is_empty()

    def until(self, time: int) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The predictions, and the labels (row, time, label), from the last call until before `time`."""
        stop = int(max(self._next, min(self._limit, self.workload.count_before(time))))
        rows, self._next = self.workload.numbered(self._next, stop), stop
        waiting = pl.concat([self._waiting, rows.select(self._waiting.columns).drop_nulls()])
        self._waiting = waiting.filter(pl.col("label_time") >= time)
        labels = waiting.filter(pl.col("label_time") < time).rename({"label_time": "time"})
        return rows.drop("label", "label_time"), labels.sort("time", "row")

    def batches(self, size: int = BLOCK) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
        """Everything, about `size` predictions at a time."""
        row = self._next
        while not self.finished:
            row += size
            yield self.until(self.workload.time_of(row))


def as_events(rows: pl.DataFrame, stream: Stream = "predictions") -> Events:
    """Rows as if they had been serialised and decoded, with the row's number as its id.

    Predictions that still have their label column count as labelled at once.
    """
    columns = {
        "row": [pl.col("row").cast(pl.String).alias("id")],
        "time": [pl.col("time"), pl.lit(True).alias("timed"), pl.col("time").alias("arrived")],
        "label": [pl.col("label").cast(pl.String)],
        **{name: [pl.col(name)] for name in ("score", "version")},
        **{name: [pl.col(name).alias(GROUP + name)] for name in GROUPS},
        **{name: [pl.col(name).alias(FEATURE + name)] for name in FEATURES},
    }
    rows = rows if "time" in rows else rows.with_columns(time=pl.lit(0, pl.Int64))
    return Events(stream, rows.select(column for name in rows.columns for column in columns.get(name, ())))


def _draws(seed: int, purpose: int, first: int, stop: int) -> pl.DataFrame:
    numbers = range(first // BLOCK, max(first, stop - 1) // BLOCK + 1)
    return pl.concat(_block(seed, purpose, number) for number in numbers).slice(first % BLOCK, stop - first)


@lru_cache(maxsize=2)
def _block(seed: int, purpose: int, number: int) -> pl.DataFrame:
    random = np.random.default_rng([seed, purpose, number])

    def choose(shares: dict[str, float]) -> pl.Series:
        edges = np.cumsum(list(shares.values()))[:-1]
        return pl.Series(list(shares)).gather(np.searchsorted(edges, random.random(BLOCK)))

    # The median of three uniform numbers is Beta(2, 2), and much quicker to draw.
    a, b, c = random.random((3, BLOCK))
    score = np.clip(c, np.minimum(a, b), np.maximum(a, b)).round(6)
    return pl.DataFrame(
        {
            "row": np.arange(number * BLOCK, (number + 1) * BLOCK),
            "score": score,
            **{name: choose(shares) for name, shares in GROUPS.items()},
            **{name: random.normal(*moments, BLOCK).round(2) for name, moments in NUMERIC.items()},
            **{name: choose(shares) for name, shares in CATEGORICAL.items()},
            "label": (random.random(BLOCK) < score).astype(np.int8),
            "luck": random.random(BLOCK),
            "slowness": random.random(BLOCK) + 0.5,
            "reported": random.random(BLOCK),
        }
    )
