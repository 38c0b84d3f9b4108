"""Fair, steady streams: workload W, and W with the habits that real traffic has."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import get_args

import numpy as np
import polars as pl
from scipy.special import expit, ndtri

from monitor.config.policy import Criterion
from monitor.simulate.population import NUMERIC, SMALL_ATTRIBUTE, SMALL_GROUP
from monitor.simulate.workload import MONDAY, Episode, Workload
from monitor.times import DAY, HOUR, MINUTE

POOL = 5000
# In the rare stream, the deviate of the score at which 0.5% of negatives are flagged, and 1.5%.
RARE_CUT, RAISED_CUT = 2.54, 2.15


@dataclass(frozen=True)
class Stream:
    per_day: float = 20_000
    reference_rows: int = 50_000
    # Applied to the stream and to its reference alike.
    habit: Callable | None = None
    # Whether the reference has times, spread over the fortnight before the stream.
    timed_reference: bool = False
    config: dict = field(default_factory=dict)

    def rows(self, seed, start, end, fault=None, fault_at=0):
        episodes = (Episode(fault, fault_at),) if fault and fault != "rare-fpr" else ()
        workload = Workload(seed, self.per_day / (2 if self.habit is bursts else 1), episodes=episodes)
        rows = workload.rows(start, end).drop("label_time")
        if fault == "rare-fpr":
            rows = rows.with_columns(raised=pl.col("time") >= fault_at)
        return self._with_habit(rows, seed, start)

    def reference(self, seed):
        rows = Workload(seed).reference(self.reference_rows // (2 if self.habit is bursts else 1))
        times = MONDAY - 14 * DAY + np.arange(rows.height) * (14 * DAY // rows.height)
        rows = self._with_habit(rows.with_columns(time=times), seed, 0)
        return rows.rename({"time": "timestamp"}) if self.timed_reference else rows.drop("time")

    def at(self, per_day):
        return replace(self, per_day=per_day)

    def _with_habit(self, rows, seed, start):
        return self.habit(rows, np.random.default_rng([seed, start]), seed) if self.habit else rows


def rare(rows, random, seed):
    """Fraud: 0.2% positives and an FPR of 0.5%, with calibrated scores."""
    uniform = rows["score"].to_numpy() ** 2 * (3 - 2 * rows["score"].to_numpy())
    deviate = ndtri(np.clip(uniform, 1e-9, 1 - 1e-9))
    score = expit(2 * deviate - 8.1)
    cut = np.full(rows.height, RARE_CUT)
    if "raised" in rows:
        cut[(rows["raised"] & (rows[SMALL_ATTRIBUTE] == SMALL_GROUP)).to_numpy()] = RAISED_CUT
    label = (random.random(rows.height) < score).astype(np.int8)
    return rows.with_columns(score=score, label=label, prediction=(deviate >= cut).astype(np.int8))


def bursts(rows, random, seed):
    """Each person is scored twice on average, within a minute."""
    repeated = rows[np.repeat(np.arange(rows.height), random.geometric(0.5, rows.height))]
    day_end = pl.col("time") // DAY * DAY + DAY - 1
    jittered = pl.col("time") + random.integers(0, MINUTE, repeated.height)
    return repeated.with_columns(time=pl.min_horizontal(jittered, day_end))


def pool(rows, random, seed):
    """The same people over and over, each with the same features, score and outcome."""
    people = random.integers(0, POOL, rows.height)
    chosen = Workload(seed + 1).reference(POOL)[people]
    return chosen.with_columns(time=rows["time"], person=pl.Series(people).cast(pl.String))


def daily_cycle(rows, random, seed):
    wave = (2 * np.pi * (pl.col("time") % DAY) / DAY).sin()
    return rows.with_columns(income=pl.col("income") + 0.5 * NUMERIC["income"][1] * wave)


def sorted_batch(rows, random, seed):
    """Each day's cases are scored from 02:00 to 04:00, lowest score first."""
    day = pl.col("time") // DAY
    place = (pl.col("score").rank("ordinal") - 1).cast(pl.Int64).over(day) * 2 * HOUR // pl.len().over(day)
    return rows.with_columns(time=day * DAY + 2 * HOUR + place)


def weekends(rows, random, seed):
    weekend = (pl.col("time") - MONDAY) // DAY % 7 >= 5
    return rows.with_columns(income=pl.col("income") + 0.5 * NUMERIC["income"][1] * weekend)


def late_negatives(rows, random, seed):
    return rows.with_columns(delay=pl.when(pl.col("label") == 1).then(DAY).otherwise(20 * DAY).cast(pl.Int64))


def let_through(rows, random, seed):
    """One refusal in 20 gets a label, and stands for the others."""
    refused, chosen = pl.col("score") < 0.5, pl.Series(random.random(rows.height) < 0.05)
    return rows.with_columns(label=pl.when(~refused | chosen).then("label"), weight=1.0 + 19 * refused)


def reviewed(rows, random, seed):
    """Reviewers overturn a tenth of the decisions, whoever they are about."""
    return rows.with_columns(
        final=((rows["score"] >= 0.5) ^ pl.Series(random.random(rows.height) < 0.1)).cast(pl.Int8)
    )


EVERYTHING = {"fields": {"decision": "final"}, "fairness": {"criteria": get_args(Criterion)}}
W = Stream()
HABITUAL = Stream(per_day=5_000, timed_reference=True)
FAIR = {
    "W, 2,000 a day": W.at(2_000),
    "W, 20,000 a day": W,
    "W, 200,000 a day": W.at(200_000),
    "reference of 5,000": Stream(per_day=5_000, reference_rows=5_000),
    "rare events": Stream(habit=rare),
    "bursts of re-scoring": replace(HABITUAL, habit=bursts),
    "pool of 5,000 people": replace(HABITUAL, habit=pool, config={"fields": {"entity": "person"}}),
    "daily cycle": replace(HABITUAL, habit=daily_cycle),
    "daily batch sorted by score": replace(HABITUAL, habit=sorted_batch),
    "weekends differ": replace(HABITUAL, habit=weekends),
    "positives after 1 day, negatives after 20": Stream(per_day=2_000, habit=late_negatives),
    "5% of refusals let through": Stream(2_000, habit=let_through, config={"fields": {"weight": "weight"}}),
    "every criterion, and human review": Stream(per_day=2_000, habit=reviewed, config=EVERYTHING),
}
