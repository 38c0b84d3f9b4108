"""A model whose ledger is in the shards. From their reports on, it is a model like any other."""

from collections.abc import Iterator
from typing import Any

import msgspec
import polars as pl

from monitor.arrays import add_counts
from monitor.cluster.coverage import Coverage, Reporting, era_of
from monitor.cluster.messages import Share, Tables, pack, split, together, unpack
from monitor.cluster.replica import JudgeState
from monitor.cluster.reports import SOURCES, Counts, changes_of, sums_of
from monitor.decode.events import FEATURE, Events
from monitor.engine.model import Model
from monitor.engine.schedule import Minutes
from monitor.ledger.records import Changes
from monitor.ledger.versions import spans_of
from monitor.tally.tallies import Part


class Merged(Model):
    def __init__(self, judge: JudgeState, *args: Any) -> None:
        super().__init__(*args)
        self._revision, self._filled = judge.revision, judge.filled.setdefault(self.name, {})
        self._shards: list[Coverage] = []
        self._kept = self._space.within(b"kept")
        self._kept_count = sum(1 for _ in self._kept.scan())

    def is_tallied(self) -> bool:
        """Whether every shard has sent what its ledger holds for every sheet."""
        covered = [self._covered(covers).numbers for covers in self._shards]
        return min(covered, default=0) >= self.tallies.state.numbers

    def take(self, shares: list[Share[Reporting]], latest: list[Share[Reporting]], until: int) -> None:
        """Add up reports, and move on to `until`. `latest` is each shard's last word."""
        self._shards = [share.facts.covers for share in latest] or self._shards
        for attribute in self.codebook.attributes:
            if any(attribute.name in share.facts.attributes_on_predictions for share in latest):
                attribute.on_predictions = True
        alike: dict[Reporting, list[Tables]] = {}
        for share in shares:
            alike.setdefault(Reporting(share.facts.covers, share.facts.filling), []).append(share.tables)
        rest = {facts: together(tables) for facts, tables in alike.items()}
        minutes = self._count([tables.pop("counts") for tables in rest.values() if "counts" in tables])

        def tally(before: int) -> None:
            due = {}
            for facts, tables in rest.items():
                due[facts], rest[facts] = split(tables, before - 1)
            self._add_all(due)

        self._move_on(minutes, until, tally)
        if self._era in self._filled or any(covers.kept_in == self._era for covers in self._shards):
            self._filled[self._era] = self.tallies.state.numbers

    def look(self, time: int, **how: bool) -> None:
        """No finding opens or closes on tallies that lack a shard's rows."""
        self.reference.learn(time)
        if self.is_tallied():
            super().look(time, **how)

    def housekeep(self) -> bool:
        if self._kept_count and self.reference.has_bins:
            self._kept.delete(self._kept.scan())
            self._kept_count = 0
        return super().housekeep()

    @property
    def _era(self) -> int:
        return era_of(self._revision, self)

    def _covered(self, covers: Coverage) -> Coverage:
        return covers.given(self._filled | {self._era: self.tallies.state.numbers})

    def _add_all(self, due: dict[Reporting, Tables]) -> None:
        both = together({it: t[it] for it in ("versions", "held") if it in t} for t in due.values())
        if "versions" in both:
            self.codebook.versions.see(spans_of(both["versions"]))
        if "held" in both and self.reference.state.learning:
            held = Events("predictions", both["held"])
            self.reference.hold(self.codebook.write([held], inline_labels=False)[0])
        for facts, tables in due.items():
            self._add(facts, tables)

    def _add(self, facts: Reporting, tables: Tables) -> None:
        if facts.covers.kept_in == self._era:
            self._filled.setdefault(self._era, 0)
            self._keep(tables)
        facts = Reporting(self._covered(facts.covers), facts.filling)
        if not tables.keys().isdisjoint(SOURCES):
            self._add_to(facts, changes_of(tables, self.codebook), self.tallies.whole())
        if "sums" in tables:
            for sheet, changes in sums_of(tables["sums"], self):
                self._add_to(facts, changes, self.tallies.whole([sheet]))

    def _add_to(self, facts: Reporting, changes: Changes, parts: list[Part]) -> None:
        self.tallies.add(changes, facts.parts(self, parts, reference=False))
        self.reference.add(changes, facts.parts(self, parts, reference=True))

    def _count(self, tables: list[pl.DataFrame]) -> Minutes:
        minutes: Minutes = {}, {}
        for packed in (packed for table in tables for packed in table["counts"]):
            counts = msgspec.msgpack.decode(packed, type=Counts)
            if counts.intake:
                self.state.intake.add(counts.intake)
            if counts.ledger:
                self.ledger.state.add(counts.ledger)
            for total, more in zip(minutes, counts.minutes or ({}, {}), strict=True):
                add_counts(total, more)
        return minutes

    def _keep(self, tables: Tables) -> None:
        """Until there are bins, for the sheets that need them."""
        rows = {source: tables[source] for source in ("predicted", "labelled") if source in tables}
        if rows and not self.reference.has_bins:
            self._kept_count += 1
            plain = {source: it.drop(pl.selectors.starts_with(FEATURE)) for source, it in rows.items()}
            self._kept.table.put(self._kept.key(self._era, self._kept_count), pack(plain))

    def _filed(self) -> Iterator[Changes]:
        kept = self._kept.between((self._era,), (self._era + 1,))
        yield changes_of(together(unpack(packed, Tables) for _, packed in kept), self.codebook)
