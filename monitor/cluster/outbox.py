"""Gathers one model's report between two commits of its shard."""

import msgspec
import numpy as np
import polars as pl

from monitor.arrays import Ints
from monitor.cluster.messages import Tables, together
from monitor.cluster.reports import SOURCES, Counts, row_tables, sum_table
from monitor.engine.model import Model
from monitor.engine.schedule import counted
from monitor.ledger.codebook import Codebook
from monitor.ledger.intake import Intake
from monitor.ledger.ledger import LedgerState
from monitor.ledger.records import Changes
from monitor.times import MINUTE

# A minute's changes are sent as sums from this many rows on. Fewer would hardly shrink.
WORTH_SUMMING = 2000


class Outbox:
    def __init__(self, codebook: Codebook) -> None:
        self._codebook = codebook
        self.tables: list[Tables] = []

    def add(self, changes: Changes, dues: Ints, plan: Model | None) -> None:
        """`dues` are by the rows' owner. Without a `plan` that has all its bins, nothing is summed."""
        minutes = [dues[getattr(changes, source).owner] // MINUTE for source in SOURCES]
        found, counts = np.unique(np.concatenate(minutes[1:]), return_counts=True)
        # Looks fall on whole minutes, so none can come between the rows of one.
        dense = found[counts >= WORTH_SUMMING] if plan else found[:0]
        for minute in dense:
            assert plan
            due = int(dues[dues // MINUTE == minute].max())
            some = _where(changes, [each == minute for each in minutes])
            self.tables.append({"sums": sum_table(some, due, plan, self._codebook)})
        rest = _where(changes, [~np.isin(each, dense) for each in minutes])
        self.tables.append(row_tables(rest, dues, self._codebook))

    def schedule(self, changes: Changes, dues: Ints) -> None:
        for side, (rows, minutes) in enumerate(counted(changes)):
            added = pl.DataFrame({"due": dues[rows.owner], "minute": minutes}).filter(rows.sign > 0)
            counts = added.group_by("minute", (pl.col("due") // MINUTE).alias("within"))
            table = counts.agg(pl.min("due"), count=pl.len()).drop("within")
            self.tables.append({"minutes": table.with_columns(side=side)})

    def count(self, due: int, intake: Intake | None = None, ledger: LedgerState | None = None) -> None:
        counts = msgspec.msgpack.encode(Counts(intake, ledger))
        self.tables.append({"counts": pl.DataFrame({"due": [due], "counts": [counts]})})

    def empty(self) -> Tables:
        tables, self.tables = together(self.tables), []
        return tables


def _where(changes: Changes, masks: list[np.ndarray]) -> Changes:
    return Changes(*(getattr(changes, it).where(mask) for it, mask in zip(SOURCES, masks, strict=True)))
