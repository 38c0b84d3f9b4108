"""The join's rules, as pure functions of all the records filed under some ids.

What a prediction contributes depends on which records exist, never on the order in which they came. So a
batch's effect is the difference between the view without it and the view with it. Corrections, late
attributes, default labels and human review need no code of their own.
"""

from dataclasses import dataclass, replace

import numpy as np

from monitor.arrays import Ints, Mask, ranges, run_starts
from monitor.config.policy import Labels
from monitor.ledger.codebook import Codebook
from monitor.ledger.records import FOLLOW_UP, PREDICTION, TWIN, Records, Rows
from monitor.times import END_OF_TIME, HOUR, TIME_BITS


@dataclass(frozen=True)
class Filed:
    """Records in canonical order: by id, kind, version and time. `owner` numbers the ids densely."""

    records: Records
    owner: Ints

    def where(self, mask: Mask) -> "Filed":
        return self if mask.all() else Filed(self.records.take(np.flatnonzero(mask)), self.owner[mask])


def arrange(records: Records, owner: Ints, stored: int) -> Ints:
    """The positions of the records in canonical order, without repeats. The first `stored` always stay."""
    kind, version, time, timed = (records[name] for name in ("kind", "version", "time", "timed"))
    follows = kind == FOLLOW_UP
    # A repeated prediction is the same whatever it says. A label that says something else is a correction.
    says = [
        np.where(follows, np.nan_to_num(records["value"], nan=-np.inf), 0),
        np.where(follows, np.nan_to_num(records["final"], nan=-np.inf), 0),
        np.where(kind == PREDICTION, 0, _checksum(records["attributes"])),
    ]
    family = (owner << 34) | (kind.astype(np.int64) << 32) | version
    order = np.argsort(family, kind="stable")
    crowded = ~run_starts(family[order])
    if not crowded.any():
        return order
    crowded[:-1] |= crowded[1:]
    some = order[crowded]
    identity = [family[some], np.where(timed | follows, time, -1)[some], *(column[some] for column in says)]
    # Of two copies of a label, the one that arrived first says when it became known.
    within = np.lexsort([np.where(follows, records["arrived"], 0)[some], *reversed(identity)])
    kept = some[within][run_starts(*(column[within] for column in identity)) | (some[within] < stored)]
    kept = kept[
        np.lexsort([-records["arrived"][kept], says[1][kept], says[0][kept], time[kept], family[kept]])
    ]
    merged = np.concatenate([order[~crowded], kept])
    return merged[np.argsort(family[merged], kind="stable")]


def _checksum(attributes: np.ndarray) -> Ints:
    bits = np.ascontiguousarray(attributes).view(np.uint32)
    return np.asarray(bits @ (np.arange(1, bits.shape[1] + 1) * 2654435761))


class View:
    """The predictions among some records, each with what is known of it."""

    def __init__(self, filed: Filed, codebook: Codebook, labels: Labels) -> None:
        self._filed = filed
        self._horizon = labels.horizon
        records = filed.records
        self.positions = np.flatnonzero(records["kind"] == PREDICTION)
        self._follows = follows = records["kind"] == FOLLOW_UP
        # Every record that joined a prediction, and the prediction's position in `rows`.
        self.joiners, self.joined = self._attach(np.flatnonzero(records["kind"] != PREDICTION))
        self.is_label: Mask = follows & ~np.isnan(records["value"])

        predictions = records.take(self.positions)
        label = self._latest(self.is_label)
        self.matched = label >= 0
        classes = codebook.labels.read(records["value"], records["epoch"])
        final = codebook.decisions.read(records["final"], records["epoch"])
        review = self._latest(follows & ~np.isnan(final))
        weight = np.where(self.matched, records["weight"][label], np.nan)
        weight = np.where(np.isnan(weight), predictions["weight"], weight)
        rows = plain_rows(predictions, codebook)
        rows = replace(
            rows,
            groups=self._late_attributes(rows.groups, codebook),
            final=np.where(review >= 0, final[review], rows.final),
            label=np.where(self.matched, classes[label], np.nan),
            known=np.where(self.matched, np.maximum(records["arrived"][label], rows.made), 0),
            weight=np.nan_to_num(weight.astype(float), nan=1),
        )
        self.rows = with_default_labels(self._with_twins(rows, codebook), codebook, labels)

    def due_at(self, times: Ints) -> Rows:
        """The rows, as changes that are due at these times, which are by id."""
        return replace(self.rows, due=times[self._filed.owner[self.positions]])

    @property
    def lone_labels(self) -> Mask:
        """Marks the labels that have found no prediction."""
        lone = self.is_label.copy()
        lone[self.joiners] = False
        return lone

    @property
    def leads(self) -> Ints:
        """How long each record came before a prediction that it joined; END_OF_TIME if it joined none."""
        arrived = self._filed.records["arrived"]
        leads = np.full(len(arrived), END_OF_TIME)
        np.minimum.at(leads, self.joiners, arrived[self.positions[self.joined]] - arrived[self.joiners])
        return leads

    def _attach(self, others: Ints) -> tuple[Ints, Ints]:
        """Pair each record with each version's latest prediction at or before it, else the earliest after."""
        records, owner = self._filed.records, self._filed.owner
        if not len(others) or not len(self.positions):
            return others[:0], others[:0]
        ours = self.positions
        begins = run_starts(owner[ours], records["version"][ours])
        firsts = np.flatnonzero(begins)
        owners = owner[ours][firsts]
        low = np.searchsorted(owners, owner[others])
        count = np.searchsorted(owners, owner[others], side="right") - low
        joiners, series = np.repeat(others, count), ranges(low, count)
        timeline = ((np.cumsum(begins) - 1) << TIME_BITS) | records["time"][ours]
        before = np.searchsorted(timeline, (series << TIME_BITS) | records["time"][joiners], side="right") - 1
        joined = np.maximum(before, firsts[series])
        valid = np.abs(records["arrived"][joiners] - records["arrived"][ours[joined]]) <= self._horizon
        valid &= self._follows[joiners] | (records["version"][joiners] == records["version"][ours[joined]])
        return joiners[valid], joined[valid]

    def _latest(self, candidates: Mask) -> Ints:
        """For each prediction the winner among the candidates that joined it, or -1."""
        winner = np.full(len(self.positions), -1)
        eligible = candidates[self.joiners]
        np.maximum.at(winner, self.joined[eligible], self.joiners[eligible])
        return winner

    def _late_attributes(self, groups: Ints, codebook: Codebook) -> Ints:
        if groups.all() or not self._follows.any():
            return groups
        owner, late = self._filed.owner, codebook.groups(self._filed.records)
        for column in range(groups.shape[1]):
            givers = np.flatnonzero(self._follows & (late[:, column] > 0))
            latest = np.full(owner.max() + 1, -1)
            np.maximum.at(latest, owner[givers], givers)
            giver = latest[owner[self.positions]]
            missing = (groups[:, column] == 0) & (giver >= 0)
            groups[missing, column] = late[giver[missing], column]
        return groups

    def _with_twins(self, rows: Rows, codebook: Codebook) -> Rows:
        twins = self._filed.records["kind"][self.joiners] == TWIN
        if not twins.any():
            return rows
        originals = self.joined[twins]
        flipped = codebook.decide(self._filed.records.take(self.joiners[twins])) != rows.decision[originals]
        return replace(
            rows,
            twins=np.bincount(originals, minlength=len(rows)),
            flips=np.bincount(originals[flipped], minlength=len(rows)),
        )


def plain_rows(predictions: Records, codebook: Codebook) -> Rows:
    """Predictions with nothing joined to them."""
    nothing, made = np.zeros(len(predictions), dtype=np.int64), predictions["time"].copy()
    return Rows(
        sign=nothing + 1,
        made=made,
        shelf=predictions["shelf"].astype(np.int64),
        groups=codebook.groups(predictions),
        score=predictions["score"].copy(),
        decision=codebook.decide(predictions),
        entity=predictions["entity"].astype(np.int64),
        final=codebook.decisions.read(predictions["final"], predictions["epoch"]),
        twins=nothing,
        flips=nothing,
        label=np.full(len(predictions), np.nan),
        known=nothing,
        assumed=nothing.astype(bool),
        weight=np.nan_to_num(predictions["weight"].astype(float), nan=1),
        due=made,
    )


def with_default_labels(rows: Rows, codebook: Codebook, labels: Labels) -> Rows:
    """A default label is tallied at once, at the future hour when it applies. A real one takes it back."""
    if labels.default is None:
        return rows
    visible = [float(codebook.decisions.is_positive(word)) for word in labels.default.decisions]
    assumed = ~rows.labelled & np.isin(np.where(np.isnan(rows.final), rows.decision, rows.final), visible)
    step = min(HOUR, max(labels.default.after // 50, 1))
    return replace(
        rows,
        label=np.where(assumed, float(codebook.labels.is_positive(labels.default.value)), rows.label),
        known=np.where(assumed, -(-(rows.made + labels.default.after) // step) * step, rows.known),
        assumed=assumed,
    )
