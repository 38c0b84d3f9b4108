"""The second step: one model's ledger for the ids of one shard. What changes goes to the judge."""

from collections.abc import Iterator
from dataclasses import replace
from typing import get_args

import msgspec
import numpy as np
import polars as pl

from monitor.arrays import Ints, Numbers, first_places, run_starts
from monitor.cluster.coverage import Coverage, Reporting
from monitor.cluster.messages import Share, Tables
from monitor.cluster.outbox import Outbox
from monitor.cluster.reports import by_checksum
from monitor.config.events import Role, Stream
from monitor.decode.events import Events
from monitor.engine.joining import Joining
from monitor.engine.model import Model
from monitor.ledger.cabinets import HashedCabinet
from monitor.ledger.codebook import Batch
from monitor.ledger.hashing import DIGEST
from monitor.ledger.ledger import LedgerState
from monitor.ledger.records import Changes
from monitor.ledger.versions import spans_of
from monitor.state.store import Space, Table
from monitor.times import MINUTE

# An id's events of more minutes than this, in one batch, are reported as if they came with the last.
MOST_ROUNDS = 64


class RoutedCabinet(HashedCabinet):
    """For ids that a router has hashed."""

    def __init__(self, table: Table, prefix: bytes) -> None:
        super().__init__(table, prefix, b"")

    def _digests(self, ids: pl.Series) -> Numbers:
        return np.frombuffer(b"".join(ids.to_list()), dtype=DIGEST)


class JoinerState(msgspec.Struct):
    covers: Coverage = Coverage()
    # While the ledger's rows are being sent: what for, and the last key that has been.
    filling: Coverage | None = None
    filled_to: bytes = b""


class Joiner(Joining):
    def __init__(self, plan: Model, space: Space, cabinet: RoutedCabinet, own: JoinerState) -> None:
        """`plan` is the model as the judge last committed it."""
        super().__init__(plan.name, plan.config, space, cabinet)
        self._cabinet, self._own, self._plan = cabinet, own, plan
        self._records = self.ledger.state.records
        self._is_sending_ledger = False
        self.outbox = Outbox(self.codebook)

    @property
    def is_filling(self) -> bool:
        """Meanwhile the ledger must stand still."""
        return self._own.filling is not None

    def follow(self, plan: Model, revision: int) -> None:
        """Take up the judge's bins, groups and classes. The outbox is empty."""
        self._plan, own = plan, self._own
        for attribute, leader in zip(self.codebook.attributes, plan.codebook.attributes, strict=True):
            attribute.follow(leader)
        self.learn_negatives({role: plan.codebook.classes(role).negative for role in get_args(Role)})
        wanted, era = Coverage.of(plan), (revision, plan.reference.state.generation)
        if own.covers.kept_in == era or not own.covers.numbers:
            own.covers = msgspec.structs.replace(wanted, kept_in=None if plan.reference.has_bins else era)
        elif not own.filling and not own.covers.includes(wanted):
            own.filling, own.filled_to = wanted, b""
        elif not own.filling:
            own.covers = wanted

    def learn_negatives(self, words: dict[Role, str] | dict[Role, str | None]) -> None:
        for role, word in words.items():
            if word is not None and self.codebook.classes(role).lacks_negative:
                self.codebook.classes(role).negative = word

    def feed(self, tables: Tables, until: int) -> None:
        self.state.now = max(self.now, until)
        if not tables:
            return
        batches = [Events(stream, tables[stream]) for stream in get_args(Stream) if stream in tables]
        batch, _ = self.codebook.write(batches, inline_labels=self.inline_labels)
        batch.records["shelf"] = by_checksum(batch.records["shelf"], batch.records["version"])
        usable = self._usable_predictions(tables)
        due = np.minimum(batch.due, self.now)
        for places in _rounds(batch, due):
            update = self.ledger.prepare(batch.take(places) if len(places) < len(due) else batch)
            overflow = self.ledger.file(update)
            dues = np.zeros(len(update.keys), dtype=np.int64)
            np.maximum.at(dues, update.owners, due[places])
            self.outbox.schedule(update.changes, dues)
            self.outbox.add(update.changes, dues, self._bins)
            if self._plan.reference.state.learning and len(update.fresh_places):
                held = usable[places[update.fresh_places]].drop("twin", strict=False)
                held = held.with_columns(id=0, due=dues[update.owners[update.fresh_places]])
                self.outbox.tables.append({"held": held})
            if overflow is not None:
                self._tally(overflow)

    def fill(self) -> None:
        """Send the next part of the ledger, for the sheets that are new."""
        own = self._own
        if own.filling and (page := next(self._cabinet.pages(own.filled_to), None)):
            keys, records, counts = page
            rows = self.ledger.view(records, counts).rows
            changes = replace(Changes.adding(rows), fresh=rows.take(np.arange(0)))
            self.outbox.add(changes, np.zeros(len(keys), dtype=np.int64), None)
            own.filled_to, self._is_sending_ledger = keys[-1].tobytes(), True
        elif own.filling and not self._is_sending_ledger:
            own.covers, own.filling = own.filling, None

    def report(self) -> Share[Reporting]:
        """All that has happened since the last report."""
        state = self.ledger.state
        news = msgspec.structs.replace(state, records=state.records - self._records)
        kept = {"queue_entries": state.queue_entries, "latest": state.latest, "records": state.records}
        blank = LedgerState(**kept, complete_since=state.complete_since)  # type: ignore[arg-type]
        if state != blank or news.records:
            self.outbox.count(0, ledger=news)
        self.ledger.state = self.state.ledger = blank
        self._records = state.records
        seen = frozenset(each.name for each in self.codebook.attributes if each.on_predictions)
        facts = Reporting(self._own.covers, self._own.filling, seen)
        self._is_sending_ledger = False
        return Share(self.now, facts, self.outbox.empty())

    def housekeep(self) -> bool:
        # Arrivals are not forgotten here: each report takes them all.
        return self.expire(self.now - self.config.labels.horizon, "horizon")

    @property
    def _bins(self) -> Model | None:
        return None if self._plan.reference.state.learning else self._plan

    def _tally(self, changes: Changes) -> None:
        owners = max(int(rows.owner.max(initial=0)) for rows in (changes.predicted, changes.labelled))
        self.outbox.add(changes, np.full(owners + 1, self.now), self._bins)

    def _usable_predictions(self, tables: Tables) -> pl.DataFrame:
        """The events of the batch's first records. Their versions are reported on the way."""
        frame = tables.get("predictions", pl.DataFrame())
        if frame.height and (self._plan.reference.state.learning or "version" in frame.columns):
            frame = frame.filter(
                ~self.codebook.unknown_classes(Events("predictions", frame), inline_labels=False)
            )
        if "version" in frame.columns:
            spans = spans_of(frame.select("version", first="time", last="time"))
            self.outbox.tables.append({"versions": spans.with_columns(due=pl.col("first").clip(0, self.now))})
        return frame


def _rounds(batch: Batch, due: Ints) -> Iterator[Ints]:
    """The batch in parts, in each of which an id's records are of one minute.

    A look must not see a correction that came after it, and only the judge knows when the looks are.
    """
    minutes, rounds = due // MINUTE, np.zeros(len(due), dtype=np.int64)
    if len(due) and minutes.min() < minutes.max():
        owners = first_places(batch.ids)
        order = np.lexsort([minutes, owners])
        steps = np.cumsum(run_starts(owners[order], minutes[order]))
        rounds[order] = steps - np.maximum.accumulate(np.where(run_starts(owners[order]), steps, 0))
    rounds = np.minimum(rounds, MOST_ROUNDS)
    return (np.flatnonzero(rounds == number) for number in range(rounds.max(initial=-1) + 1))
