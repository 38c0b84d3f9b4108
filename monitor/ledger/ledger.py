"""Applies the join's rules to the filed records, batch by batch, and expires them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import msgspec
import numpy as np
import polars as pl

from monitor.arrays import Ints, Mask, Numbers, add_counts, run_starts
from monitor.config.events import Stream
from monitor.config.policy import Labels
from monitor.decode.events import Events
from monitor.ledger.cabinets import Cabinet
from monitor.ledger.classes import UNKNOWN_CLASS
from monitor.ledger.codebook import Batch, Codebook
from monitor.ledger.join import Filed, View, arrange, plain_rows, with_default_labels
from monitor.ledger.records import FOLLOW_UP, PREDICTION, RECORD, Changes, Records, Rows, concat_records
from monitor.state.store import Space
from monitor.times import DAY, END_OF_TIME, MINUTE

# An id that is reused more often keeps only its newest records, or each event would rewrite them all.
MAX_RECORDS_PER_ID = 1000
EXPIRY_BATCH = 20_000
# Where one batch has an id's events of more minutes than this, the later ones count as if they came together.
MOST_ROUNDS = 64
ARRIVAL_STEP = 5 * MINUTE
# How long a label may have come before its prediction. The last means that there is none.
LEADS = (*(15 * MINUTE << doublings for doublings in range(12)), END_OF_TIME)
_ARRIVALS_KEPT = 600


class LedgerState(msgspec.Struct):
    records: int = 0
    repeats: int = 0
    matched: int = 0
    waiting: dict[str, int] = msgspec.field(default_factory=lambda: {"predictions": 0, "labels": 0})
    # Records that left unmatched, by "stream/reason".
    expired: dict[str, int] = {}
    # Predictions made before this may be gone.
    complete_since: int = 0
    queue_entries: int = 0
    latest: int = 0  # no record arrived after this
    # The latest labels by the time of their arrival, and by which of the `LEADS` they were within.
    arrivals: dict[int, dict[int, int]] = {}

    def add(self, more: "LedgerState") -> None:
        """Count what has happened in another ledger, too."""
        self.records += more.records
        self.repeats += more.repeats
        self.matched += more.matched
        self.complete_since = max(self.complete_since, more.complete_since)
        add_counts(self.waiting, more.waiting)
        add_counts(self.expired, more.expired)
        for time, counts in more.arrivals.items():
            add_counts(self.arrivals.setdefault(time, {}), counts)


class Effect(NamedTuple):
    """Of a batch that has been filed."""

    changes: Changes
    fresh: Ints  # the positions in the batch of the changes' fresh rows
    # Whether some of the batch rewrites what was true earlier.
    revises: bool


@dataclass(frozen=True)
class _Update:
    """An effect that has been worked out, but not yet filed."""

    effect: Effect
    keys: Numbers
    owners: Ints  # of the batch's records, as positions among the keys
    before: View
    after: View
    filed: Filed
    is_new: Mask
    repeats: int


class Ledger:
    def __init__(
        self, state: LedgerState, cabinet: Cabinet, queue: Space, codebook: Codebook, labels: Labels
    ) -> None:
        self.state = state
        self._cabinet = cabinet
        self._queue = queue  # the keys of each batch, by the time of their arrival
        self._codebook = codebook
        self._labels = labels
        self._queue_start = 0

    def take_in(self, batch: Batch) -> Effect:
        """File the batch. Its changes are the same however the events are cut into batches."""
        whole = self._prepare(batch)
        # Looks fall on whole minutes. One of them may come between a label and its correction.
        rounds = _rounds(whole.owners, batch.due // MINUTE) if whole.effect.revises else []
        changes, fresh = [], []
        for places in rounds or [np.arange(len(batch.records))]:
            update = self._prepare(batch.take(places)) if rounds else whole
            changes.append(update.effect.changes)
            fresh.append(places[update.effect.fresh])
            if overflow := self._file(update):
                last = int(batch.due[places].max())
                changes.append(overflow.each(lambda rows: replace(rows, due=np.full(len(rows), last))))  # noqa: B023
        return Effect(Changes.together(changes), np.concatenate(fresh), whole.effect.revises)

    def _prepare(self, batch: Batch) -> _Update:
        keys, owner = self._cabinet.keys(batch.ids)
        stored, counts = self._cabinet.get(keys)
        records = concat_records(stored, batch.records)
        owners = np.concatenate([np.repeat(np.arange(len(keys)), counts), owner])
        order = arrange(records, owners, len(stored))
        filed, is_new = Filed(records.take(order), owners[order]), order >= len(stored)
        # Ids outside the sample count as predictions, and then are forgotten.
        sampled = (counts > 0) | (self._cabinet.lottery(keys) < self._labels.sample)
        repeats = len(records) - len(order)
        passing = plain_rows(filed.records[:0], self._codebook)
        sources = order - len(stored)
        passing_sources = sources[:0]
        if not sampled.all():
            inside = sampled[filed.owner]
            outside = ~inside & (filed.records["kind"] == PREDICTION)
            passing, passing_sources = plain_rows(filed.records[outside], self._codebook), sources[outside]
            filed, is_new, sources = filed.where(inside), is_new[inside], sources[inside]
        before, after = self._view(filed.where(~is_new)), self._view(filed)
        new = is_new[after.positions]
        if revises := self._revises(filed):
            latest = np.zeros(len(keys), dtype=np.int64)
            np.maximum.at(latest, owner, batch.due)
            changes = _difference(before.due_at(latest), after.due_at(latest), new)
        else:
            changes = _difference(before.rows, after.rows, new)
            changes = replace(changes, labelled=replace(changes.labelled, due=changes.labelled.known))
        places = np.concatenate([passing_sources, sources[after.positions[new]]])
        features = batch.features[places] if batch.features.width else batch.features
        changes = Changes(
            replace(Rows.together([passing, changes.fresh]), features=features),
            Rows.together([passing, changes.predicted]),
            changes.labelled,
        )
        return _Update(Effect(changes, places, revises), keys, owner, before, after, filed, is_new, repeats)

    def _file(self, update: _Update) -> Changes | None:
        """Returns the further changes from ids that overflowed, if any did."""
        filed, is_new = update.filed, update.is_new
        self.state.repeats += update.repeats
        self.state.records += int(is_new.sum())
        self._count_waiting(update.before, update.after)
        lone_before = int(update.before.lone_labels.sum())
        arrived = int((update.after.is_label & is_new).sum())
        self.state.matched += max(0, lone_before + arrived - int(update.after.lone_labels.sum()))
        self._count_arrivals(update)
        touched = np.bincount(filed.owner[is_new], minlength=len(update.keys)) > 0
        self._put(update.keys, filed, touched)
        self._enqueue(update.keys[filed.owner[is_new]], filed.records["arrived"][is_new])
        counts = np.bincount(filed.owner, minlength=len(update.keys))
        if counts.max(initial=0) <= MAX_RECORDS_PER_ID:
            return None
        by_age = np.lexsort([filed.records["arrived"], filed.owner])
        surplus = np.zeros(len(by_age), dtype=bool)
        surplus[by_age] = np.cumsum(counts)[filed.owner] - np.arange(len(by_age)) > MAX_RECORDS_PER_ID
        return self._remove(update.keys, filed, surplus, "reused_id")

    def oldest(self) -> int:
        """When the oldest record arrived, or a little later."""
        entry = next(self._queue.between((self._queue_start,), (END_OF_TIME,)), None)
        return END_OF_TIME if entry is None else self._queue_time(entry[0])

    def expire(self, until: int, reason: str, most: int = EXPIRY_BATCH) -> Changes | None:
        """Remove about `most` of the oldest records that arrived before `until`. None when there are none."""
        entries, size = [], 0
        for entry in islice(self._queue.between((self._queue_start,), (max(until, 0),)), most):
            entries.append(entry)
            size += len(entry[1]) // self._cabinet.key_type.itemsize
            if size >= most:
                break
        if not entries:
            return None
        self._queue.delete(entries)
        # Scans start here, past the deleted keys that the store would otherwise step over.
        self._queue_start = latest = self._queue_time(entries[-1][0])
        keys = np.unique(np.frombuffer(b"".join(value for _, value in entries), dtype=self._cabinet.key_type))
        filed = _filed(*self._cabinet.get(keys))
        self.state.complete_since = max(self.state.complete_since, latest)
        return self._remove(keys, filed, filed.records["arrived"] <= latest, reason)

    def everything(self) -> Iterator[Changes]:
        """All that is filed, as rows to add. Waiting records are counted afresh on the way."""
        waiting = dict.fromkeys(self.state.waiting, 0)
        for records, counts in self._cabinet.scan():
            view = self.view(records, counts)
            add_counts(waiting, _waiting(view))
            yield Changes.adding(view.rows)
        self.state.waiting = waiting

    def view(self, records: Records, counts: Ints) -> View:
        """Of records as the cabinet gives them."""
        return self._view(_filed(records, counts))

    def _view(self, filed: Filed) -> View:
        return View(filed, self._codebook, self._labels)

    def _remove(self, keys: Numbers, filed: Filed, old: Mask, reason: str) -> Changes:
        """What the removed predictions have contributed stays in the tallies."""
        before = self._view(filed)
        stays = ~old[before.positions]
        # What joined a prediction leaves with it, so that a correction can always be taken back.
        keep = ~old
        keep[before.joiners] = False
        keep[before.joiners[stays[before.joined]]] = True
        after = self._view(filed.where(keep))
        unmatched = ~stays & ~before.rows.labelled
        for stream, count in (
            ("predictions", unmatched.sum()),
            ("labels", (before.lone_labels & ~keep).sum()),
        ):
            self.state.expired[f"{stream}/{reason}"] = self.state.expired.get(f"{stream}/{reason}", 0) + int(
                count
            )
        self.state.records -= int((~keep).sum())
        self._count_waiting(before, after)
        self._put(keys, filed.where(keep), np.bincount(filed.owner[~keep], minlength=len(keys)) > 0)
        return _difference(before.rows.where(stays), after.rows, np.zeros(len(after.rows), dtype=bool))

    def _put(self, keys: Numbers, filed: Filed, touched: Mask) -> None:
        counts = np.bincount(filed.owner, minlength=len(keys))
        self._cabinet.put(keys[touched], filed.where(touched[filed.owner]).records, counts[touched])

    def _count_waiting(self, before: View, after: View) -> None:
        earlier = _waiting(before)
        for stream, count in _waiting(after).items():
            self.state.waiting[stream] += count - earlier[stream]

    def _count_arrivals(self, update: _Update) -> None:
        steps = update.filed.records["arrived"] // ARRIVAL_STEP
        for view, theirs, sign in ((update.after, steps, 1), (update.before, steps[~update.is_new], -1)):
            keys = theirs[view.is_label] * len(LEADS) + np.searchsorted(LEADS, view.leads[view.is_label])
            for key, count in zip(
                *(each.tolist() for each in np.unique(keys, return_counts=True)), strict=True
            ):
                step, lead = divmod(key, len(LEADS))
                counts = self.state.arrivals.setdefault(step * ARRIVAL_STEP, {})
                counts[LEADS[lead]] = counts.get(LEADS[lead], 0) + sign * count

    def forget_arrivals(self) -> None:
        for time in sorted(self.state.arrivals)[:-_ARRIVALS_KEPT]:
            del self.state.arrivals[time]

    def _enqueue(self, keys: Numbers, arrived: Ints) -> None:
        if not len(keys):
            return
        order = np.argsort(arrived, kind="stable")
        keys, arrived = keys[order], arrived[order]
        starts = run_starts(arrived // min(DAY, max(self._labels.horizon // 50, 1)))
        starts[::1000] = True  # so that the disk budget can free a little at a time
        edges = np.flatnonzero(starts)[1:]
        for part, times in zip(np.split(keys, edges), np.split(arrived, edges), strict=True):
            self.state.queue_entries += 1
            self._queue.table.put(self._queue.key(int(times[-1]), self.state.queue_entries), part.tobytes())
        self._queue_start = min(self._queue_start, int(arrived[0]))
        self.state.latest = max(self.state.latest, int(arrived[-1]))

    def _queue_time(self, key: bytes) -> int:
        return int.from_bytes(key[len(self._queue.prefix) :][:8], "big")

    def _revises(self, filed: Filed) -> bool:
        records = filed.records
        others = records["kind"] != PREDICTION
        plain_label = (records["kind"] == FOLLOW_UP) & np.isnan(records["final"])
        return bool(
            self._labels.default
            or not run_starts(filed.owner, records["kind"], records["version"]).all()
            or (others & ~plain_label).any()
            or not np.isnan(records["attributes"][others]).all()
        )


def complete_rows(table: pl.DataFrame, codebook: Codebook, labels: Labels) -> tuple[Rows, Counter[Stream]]:
    """The rows of a table that carries any labels itself, and how many of their classes were unknown."""
    numbered = Events("predictions", table.with_columns(id=pl.int_range(pl.len())))
    batch, unknown = codebook.write([numbered], inline_labels=False)
    rows = plain_rows(batch.records, codebook)
    rows = replace(rows, known=rows.made, features=batch.features)
    if len(rows) and "label" in table.columns:
        label = codebook.labels.encode(table["label"].gather(batch.ids))
        if (unusable := label == UNKNOWN_CLASS).any():
            unknown["labels"] = int(unusable.sum())
        # As precise as a label that has been filed.
        rows = replace(rows, label=np.where(unusable, np.nan, label).astype(RECORD["value"]).astype(float))
    return with_default_labels(rows, codebook, labels), unknown


def _filed(records: Records, counts: Ints) -> Filed:
    return Filed(records, np.repeat(np.arange(len(counts)), counts))


def _waiting(view: View) -> dict[str, int]:
    return {"predictions": int((~view.matched).sum()), "labels": int(view.lone_labels.sum())}


def _difference(before: Rows, after: Rows, new: Mask) -> Changes:
    """`after` holds the rows of `before`, in the same order, and the `new` ones among them."""
    fresh, kept = after.where(new), after.where(~new)
    moved = kept.differs(before, "groups", "final", "twins", "flips")
    relabelled = kept.differs(before, "groups", "final", "label", "known", "assumed", "weight")
    old_labels, new_labels = (rows.where(relabelled & rows.labelled) for rows in (before, kept))
    return Changes(
        fresh,
        Rows.together([before.where(moved).taken_back(), kept.where(moved), fresh]),
        Rows.together([old_labels.taken_back(), new_labels, fresh.where(fresh.labelled)]),
    )


def _rounds(owners: Ints, minutes: Ints) -> list[Ints]:
    """Parts of a batch, in each of which an id's records are of one minute. None if it is such a part."""
    order = np.lexsort([minutes, owners])
    steps, rounds = np.cumsum(run_starts(owners[order], minutes[order])), np.empty_like(order)
    rounds[order] = steps - np.maximum.accumulate(np.where(run_starts(owners[order]), steps, 0))
    rounds = np.minimum(rounds, MOST_ROUNDS)
    return [np.flatnonzero(rounds == number) for number in range(rounds.max() + 1)] if rounds.any() else []
