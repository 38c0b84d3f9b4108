"""What a team adds to its model's log: each final decision after review, and counterfactual twins."""

from dataclasses import replace

import polars as pl

from monitor.simulate.population import GROUPS, SMALL_ATTRIBUTE
from monitor.simulate.workload import Workload

FIELDS = {"decision": "decision", "twin": "twin"}
# Rows are independent, so choosing by their number is fair to every group.
OVERTURN_EVERY, TWIN_EVERY = 47, 10


def with_oversight(predictions: pl.DataFrame, workload: Workload) -> pl.DataFrame:
    """A twin is the same applicant in another group, scored as the healthy model would: faults flip it."""
    row = pl.col("row")
    final = (pl.col("score") >= 0.5) != (row % OVERTURN_EVERY == 0)
    healthy = replace(workload, episodes=()).numbered(predictions["row"][0], predictions["row"][-1] + 1)
    largest, second, *_ = GROUPS[SMALL_ATTRIBUTE]
    other = pl.when(pl.col(SMALL_ATTRIBUTE) == largest).then(pl.lit(second)).otherwise(pl.lit(largest))
    twins = (
        predictions.with_columns(healthy["score"])
        .filter(row % TWIN_EVERY == 0)
        .with_columns(other.alias(SMALL_ATTRIBUTE), twin=row, row=-1 - row)
    )
    reviewed = predictions.with_columns(decision=final.cast(pl.Int8))
    return pl.concat([reviewed, twins], how="diagonal").sort("time", maintain_order=True)
