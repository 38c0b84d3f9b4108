"""What a joiner tells the judge, as tables. Groups are named by value, and versions by their checksum.

fresh, predicted, labelled   the rows of `Changes`, where they are few or the bins are still being learnt
sums                         in their place, what they add to each sheet, by time bucket and cell
versions                     when each version was seen
held                         the events from which bins are to be learnt
counts                       counters of the intake and of the ledger, and events by minute for the looks
"""

from collections.abc import Iterator
from dataclasses import fields, replace
from typing import Any

import msgspec
import numpy as np
import polars as pl

from monitor.arrays import Ints, Numbers
from monitor.cluster.messages import Tables
from monitor.decode.events import FEATURE, GROUP
from monitor.engine.model import Model
from monitor.engine.schedule import Minutes
from monitor.ledger.codebook import Codebook
from monitor.ledger.intake import Intake
from monitor.ledger.join import plain_rows
from monitor.ledger.ledger import LedgerState
from monitor.ledger.records import SHADOW, Changes, Rows, blank_records
from monitor.ledger.versions import checksum
from monitor.tally.binning import Piles, cells_of
from monitor.tally.levels import ticks
from monitor.tally.sheet import Entries, Sheet

SOURCES = [each.name for each in fields(Changes)]
_PLAIN = [each.name for each in fields(Rows) if each.name not in ("groups", "features", "binned")]
_PLACING = ["made", "known", "shelf"]


class Counts(msgspec.Struct):
    intake: Intake | None = None
    ledger: LedgerState | None = None
    minutes: Minutes | None = None


def by_checksum(shelves: Numbers, checksums: Numbers) -> Numbers:
    """A shard's shelves. Only the judge knows which versions have tallies of their own."""
    return np.asarray(shelves & SHADOW | checksums & (SHADOW - 1))


def row_tables(changes: Changes, codebook: Codebook) -> Tables:
    sources = zip(SOURCES, changes, strict=True)
    return {name: _table(rows, _PLAIN, codebook).hstack(rows.features) for name, rows in sources if len(rows)}


def changes_of(tables: Tables, codebook: Codebook) -> Changes:
    return Changes(*(_rows(tables.get(source), codebook) for source in SOURCES))


def sum_tables(changes: Changes, due: int, plan: Model, codebook: Codebook) -> Iterator[Tables]:
    for source, rows in zip(SOURCES, changes, strict=True):
        if len(rows) and (sheets := [it for it in plan.tallies.sheets.values() if it.source == source]):
            yield {"sums": _sums(rows, sheets, plan, codebook).with_columns(due=pl.lit(due, pl.Int64))}


def _sums(rows: Rows, sheets: list[Sheet], plan: Model, codebook: Codebook) -> pl.DataFrame:
    """Rows of one pile share all that decides where they are tallied, so any of them can stand for it."""
    edges = sorted({edge for span in plan.reference.state.spans.values() for edge in span})
    _, cell = cells_of(np.column_stack([rows.shelf, rows.groups, np.searchsorted(edges, rows.made, "right")]))
    piled: dict[object, tuple[Piles, Ints]] = {}
    sums = []
    for sheet in sheets:
        if (key := (sheet.clock, sheet.pace)) not in piled:
            times = ticks(getattr(rows, sheet.clock), plan.tallies.levels.floors(sheet.pace))
            piled[key] = (piles := Piles(times, cell, rows.sign)), piles.samples
        piles, samples = piled[key]
        pile, columns, amounts = _added_up(piles, sheet.entries(rows), sheet.width)
        number = np.full(len(pile), plan.tallies.state.sheets[sheet.name].number)
        sums.append((samples[pile], number, columns, amounts))
    places, numbers, columns, amounts = map(np.concatenate, zip(*sums, strict=True))
    standing, place = np.unique(places, return_inverse=True)
    table = _table(replace(rows, features=pl.DataFrame()).take(standing), _PLACING, codebook)
    return table[place].with_columns(sheet=numbers, column=columns, amount=amounts)


def sums_of(table: pl.DataFrame, model: Model) -> Iterator[tuple[Sheet, Changes]]:
    """Each sheet that still exists, made to take its sums as if they were rows; and those rows."""
    everything = replace(_rows(table, model.codebook), features=table.select("column", "amount"))
    numbers, nothing = table["sheet"].to_numpy(), _rows(None, model.codebook)
    for name, sheet in model.tallies.sheets.items():
        if len(rows := everything.where(numbers == model.tallies.state.sheets[name].number)):
            sources = (rows if source == sheet.source else nothing for source in SOURCES)
            yield replace(sheet, entries=_summed_entries), Changes(*sources)


def _summed_entries(rows: Rows) -> Entries:
    return Entries(rows.features["column"].to_numpy(), rows.features["amount"].to_numpy())


def _added_up(piles: Piles, entries: Entries, width: int) -> tuple[Ints, Ints, Ints]:
    if entries.columns is not None:
        return piles.add_up(entries, width)
    assert entries.amounts is not None
    sums = piles.sums(entries.amounts)
    pile, columns = np.nonzero(sums)
    return pile, columns, sums[pile, columns].astype(np.int64)


def _table(rows: Rows, names: list[str], codebook: Codebook) -> pl.DataFrame:
    groups = zip(codebook.attributes, rows.groups.T, strict=True)
    columns = {GROUP + attribute.name: attribute.spell(codes) for attribute, codes in groups}
    return pl.DataFrame({name: getattr(rows, name) for name in names} | columns)


def _rows(table: pl.DataFrame | None, codebook: Codebook) -> Rows:
    rows = plain_rows(blank_records(0 if table is None else table.height), codebook)
    if table is None:
        return rows
    columns: dict[str, Any] = {name: table[name].to_numpy() for name in _PLAIN if name in table.columns}
    rows = replace(rows, **columns)
    shelves = rows.shelf & SHADOW
    for version in codebook.versions.live:
        # Predictions from before it had tallies of its own count in `all` alone, and so do their labels.
        theirs = rows.shelf == by_checksum(np.array(version.shelf), np.array(checksum(version.name)))
        shelves[theirs & (rows.made >= version.first)] = version.shelf
    groups = [attribute.groups_of(table[GROUP + attribute.name]) for attribute in codebook.attributes]
    features = table.select(pl.selectors.starts_with(FEATURE))
    return replace(rows, shelf=shelves, groups=np.stack(groups, axis=1), features=features)
