"""The second step: one model's ledger for the ids of one shard. What changes goes to the judge."""

from collections.abc import Mapping
from dataclasses import replace
from typing import get_args

import msgspec
import numpy as np
import polars as pl

from monitor.arrays import Numbers
from monitor.cluster.coverage import Coverage, Reporting, era_of
from monitor.cluster.messages import Share, Tables
from monitor.cluster.outbox import Outbox
from monitor.cluster.reports import Counts, by_checksum
from monitor.config.events import Role, Stream
from monitor.decode.events import Events
from monitor.engine.joining import Joining
from monitor.engine.model import Model
from monitor.engine.schedule import minutes_of
from monitor.ledger.cabinets import HashedCabinet
from monitor.ledger.hashing import DIGEST
from monitor.ledger.ledger import Effect, LedgerState
from monitor.ledger.records import Changes
from monitor.ledger.versions import spans_of
from monitor.state.store import Space, Table


class RoutedCabinet(HashedCabinet):
    """For ids that a router has hashed."""

    def __init__(self, table: Table, prefix: bytes) -> None:
        super().__init__(table, prefix, b"")

    def _digests(self, ids: pl.Series) -> Numbers:
        return np.frombuffer(b"".join(ids.to_list()), dtype=DIGEST)


class JoinerState(msgspec.Struct):
    covers: Coverage = Coverage()
    # While the ledger's rows are being sent: what for, and the last key that has been.
    filling: int = 0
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
        return bool(self._own.filling)

    def start(self) -> None:
        if self.state.config != self._plan.state.config:
            for attribute, leader in zip(
                self.codebook.attributes, self._plan.codebook.attributes, strict=True
            ):
                attribute.begin_config(leader)
        super().start()

    def follow(self, plan: Model, revision: int, filled: Mapping[int, int]) -> None:
        """Take up the judge's bins, groups and classes. The outbox is empty."""
        self._plan, own = plan, self._own
        for attribute, leader in zip(self.codebook.attributes, plan.codebook.attributes, strict=True):
            attribute.follow(leader)
        self.learn_negatives({role: plan.codebook.classes(role).negative for role in get_args(Role)})
        wanted, era = plan.tallies.state.numbers, era_of(revision, plan)
        if own.covers.kept_in == era or not own.covers.numbers:
            own.covers = Coverage(wanted, kept_in=0 if plan.reference.has_bins else era)
        elif not own.filling:
            own.covers = own.covers.given(filled)
            own.filling, own.filled_to = wanted if own.covers.numbers < wanted else 0, b""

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
        effect = self.ledger.take_in(batch)
        self.outbox.count(0, Counts(minutes=minutes_of(effect.changes)))
        self._tally(effect.changes)
        if "predictions" in tables:
            self._describe(tables["predictions"], effect)

    def fill(self) -> None:
        """Send the next part of the ledger, for the sheets that are new."""
        own = self._own
        if self._gains_rows and (page := next(self._cabinet.pages(own.filled_to), None)):
            keys, records, counts = page
            rows = self.ledger.view(records, counts).rows
            changes = replace(Changes.adding(rows), fresh=rows.take(np.arange(0)))
            self.outbox.add(changes, 0, None)
            own.filled_to, self._is_sending_ledger = keys[-1].tobytes(), True
        elif not self._is_sending_ledger:
            own.covers, own.filling = Coverage(own.filling), 0

    def report(self) -> Share[Reporting]:
        """All that has happened since the last report."""
        state = self.ledger.state
        news = msgspec.structs.replace(state, records=state.records - self._records)
        kept = {"queue_entries": state.queue_entries, "latest": state.latest, "records": state.records}
        blank = LedgerState(**kept, complete_since=state.complete_since)  # type: ignore[arg-type]
        if state != blank or news.records:
            self.outbox.count(0, Counts(ledger=news))
        self.ledger.state = self.state.ledger = blank
        self._records = state.records
        seen = frozenset(each.name for each in self.codebook.attributes if each.on_predictions)
        facts = Reporting(self._own.covers, self._own.filling, seen)
        self._is_sending_ledger = False
        return Share(self.now, facts, self.outbox.empty())

    def housekeep(self) -> bool:
        # By the judge's time, as it may yet fix bins there and need what the ledger held then.
        return self.expire(self._plan.now - self.config.labels.horizon, "horizon")

    @property
    def _gains_rows(self) -> bool:
        """Whether anything that is new is made of what the ledger holds. A new feature's sheets are not."""
        facts, plan = Reporting(self._own.covers, self._own.filling), self._plan
        parts = plan.tallies.whole()
        learnt = [part for part in parts if plan.reference.span(part.sheet) != (0, 0)]
        return bool(facts.parts(plan, parts, reference=False) or facts.parts(plan, learnt, reference=True))

    def _tally(self, changes: Changes) -> None:
        self.outbox.add(changes, self.now, None if self._plan.reference.state.learning else self._plan)

    def _describe(self, predictions: pl.DataFrame, effect: Effect) -> None:
        """Report their versions and, while bins are being learnt, the new ones whole."""
        is_learning = bool(self._plan.reference.state.learning and len(effect.fresh))
        if not is_learning and "version" not in predictions.columns:
            return
        # These are the batch's first records.
        unknown = self.codebook.unknown_classes(Events("predictions", predictions), inline_labels=False)
        usable = predictions.filter(~unknown)
        if "version" in usable.columns:
            spans = spans_of(usable.select("version", first="time", last="time"))
            self.outbox.tables.append({"versions": spans.with_columns(due=pl.col("first").clip(0, self.now))})
        if is_learning:
            held, due = usable[effect.fresh], np.minimum(effect.changes.fresh.due, self.now)
            self.outbox.tables.append({"held": held.drop("twin", strict=False).with_columns(id=0, due=due)})
