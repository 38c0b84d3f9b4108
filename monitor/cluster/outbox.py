"""Gathers one model's report between two commits of its shard."""

from collections.abc import Callable
from dataclasses import replace

import msgspec
import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from monitor.arrays import Mask
from monitor.cluster.messages import Tables, together
from monitor.cluster.reports import Counts, row_tables, sum_tables
from monitor.engine.model import Model
from monitor.ledger.codebook import Codebook
from monitor.ledger.records import Changes, Rows
from monitor.times import MINUTE

# A minute's changes are sent as sums from this many rows on. Fewer would hardly shrink.
WORTH_SUMMING = 2000


class Outbox:
    def __init__(self, codebook: Codebook) -> None:
        self._codebook = codebook
        self.tables: list[Tables] = []

    def add(self, changes: Changes, now: int, plan: Model | None) -> None:
        """Nothing is due after `now`. Without a `plan` that has all its bins, nothing is summed."""
        changes = changes.each(lambda rows: replace(rows, due=np.minimum(rows.due, now)))
        dues = np.concatenate([changes.predicted.due, changes.labelled.due])
        minutes, counts = np.unique(dues // MINUTE, return_counts=True)
        # Looks fall on whole minutes, so none can come between the rows of one.
        if plan and len(dense := minutes[counts >= WORTH_SUMMING]):
            for minute in dense:
                due = int(dues[dues // MINUTE == minute].max())
                self.tables += sum_tables(changes.where(_within([minute])), due, plan, self._codebook)
            changes = changes.where(_within(minutes[counts < WORTH_SUMMING]))
        self.tables.append(row_tables(changes, self._codebook))

    def count(self, due: int, counts: Counts) -> None:
        table = pl.DataFrame({"due": [due], "counts": [msgspec.msgpack.encode(counts)]})
        self.tables.append({"counts": table})

    def empty(self) -> Tables:
        tables, self.tables = together(self.tables), []
        return tables


def _within(minutes: ArrayLike) -> Callable[[Rows], Mask]:
    return lambda rows: np.isin(rows.due // MINUTE, minutes)
