"""Workload W with labels that come late, or not at all."""

import polars as pl

from monitor.engine.offline import replay
from monitor.simulate.workload import MONDAY, Workload, as_events
from monitor.times import DAY

SMALL = pl.col("race") == "asian"
APPROVED = pl.col("score") >= 0.5
DAYS = (pl.col("time") - MONDAY) / DAY
# Positives are known after a day, and negatives after twenty.
BY_OUTCOME = pl.when(pl.col("label") == 1).then(1).otherwise(20)


def predictions(days, per_day=2000, seed=2, **workload):
    return Workload(seed, per_day, **workload).rows(MONDAY, MONDAY + int(days * DAY)).drop("label_time")


def changed(table, where, **columns):
    return table.with_columns(
        **{name: pl.when(where).then(new).otherwise(name) for name, new in columns.items()}
    )


def luck(seed=0):
    """Uniform on [0, 1), for each row."""
    return (pl.int_range(pl.len()).shuffle(seed) + 0.5) / pl.len()


def relabelled(table):
    """Labels that keep the scores calibrated."""
    return table.with_columns(label=(luck(1) < pl.col("score")).cast(pl.Int8))


def run(config, table, delay=0, sent=True):
    """`delay` is in days. Labels that are due after the last prediction have not come."""
    labels = table.filter(sent).select("row", "label", time=(pl.col("time") + delay * DAY).cast(pl.Int64))
    labels = labels.filter(pl.col("time") <= table["time"].max())
    return replay("m", config, as_events(table.drop("label")), as_events(labels, "labels"))
