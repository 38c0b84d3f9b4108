"""Keeps a model's sheets in step with its config and its reference, which is read or learnt."""

import io
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from hashlib import file_digest
from pathlib import Path

import msgspec
import numpy as np
import polars as pl

from monitor.arrays import Floats
from monitor.config.events import Stream
from monitor.config.model import ModelConfig
from monitor.decode.events import FEATURE, Events
from monitor.errors import UserError
from monitor.files.read import read_events
from monitor.ledger.codebook import Batch, Codebook
from monitor.ledger.join import plain_rows
from monitor.ledger.ledger import Ledger, complete_rows
from monitor.ledger.records import RECORD, Changes, Rows, concat_records
from monitor.state.journal import Journal
from monitor.state.store import MemoryStore, Space
from monitor.stats import habits
from monitor.stats.habits import Habits
from monitor.tally.basis import JOINT, Basis, fit_basis
from monitor.tally.bins import FINE_SCORE, SCORE, Bins, fit_categories, fit_numeric, fit_scores
from monitor.tally.pages import Pages
from monitor.tally.sheet import UNIT, Sheet
from monitor.tally.slices import Slice
from monitor.tally.tallies import Part, Tallies, TalliesState
from monitor.times import END_OF_TIME, iso

# If time stands still, bins are fixed all the same once this many rows beyond `first` are held.
MOST_HELD_BEYOND = 500_000
# Until this share of a learnt reference has labels, those that came first may be mostly of one outcome.
LABELLED = 0.95
_CHUNK = 50_000


class ReferenceState(msgspec.Struct):
    # What the config asked for. While that stays the same, so does the reference, even a replaced one.
    configured: str = ""
    generation: int = 0
    replaced_at: int = 0
    # "learnt", or where the rows came from.
    source: str = "learnt"
    path: str | None = None
    bins: dict[str, Bins | Basis] = {}
    # Each column's definition, for those with bins and for those whose rows are being held.
    fitted: dict[str, str] = {}
    learning: dict[str, str] = {}
    # By learnt column, the prediction times that belong to the reference.
    spans: dict[str, tuple[int, int]] = {}
    chunks_held: int = 0
    habits: Habits | None = None


@dataclass
class Reference:
    state: ReferenceState
    config: ModelConfig
    codebook: Codebook
    ledger: Ledger
    tallies: Tallies
    held: Space
    journal: Journal
    tick: Callable[[], None]
    # What new sheets are filled from, and whether all of that is in them yet.
    filed: Callable[[], Iterable[Changes]]
    is_tallied: Callable[[], bool]

    def __post_init__(self) -> None:
        self._held_times = np.concatenate(
            [np.zeros(0, int), *(records["time"] for records, _ in self._chunks())]
        )

    @property
    def has_bins(self) -> bool:
        return SCORE in self.state.bins

    @property
    def rows_held(self) -> int:
        return len(self._held_times)

    def span(self, sheet: Sheet) -> tuple[int, int]:
        """The prediction times that the sheet's reference takes from the stream."""
        if not self.has_bins or sheet.name == "unbinned":
            return 0, 0
        return self.state.spans.get(sheet.fitted_on, (0, 0))

    @property
    def complete_at(self) -> int:
        return self.state.spans.get(SCORE, (0, 0))[1] if self.has_bins else END_OF_TIME

    def can_calibrate(self, time: int) -> bool:
        """Whether its labels are all in. Those of a file are; those of a stream come when they come."""
        if self.complete_at > time:
            return False
        if SCORE not in self.state.spans:
            return True
        labels = self.config.labels
        if labels.default and time < self.complete_at + labels.default.after:
            return False
        rows, labelled = (self.tallies.reference(sheet)[0].sum() for sheet in ("decisions", "outcomes"))
        if self.config.fields.weight:
            labelled = np.split(self.tallies.reference("weights")[0], 2)[0].sum() / UNIT
        return bool(labelled >= LABELLED * labels.sample * rows)

    def compared_from(self, column: str) -> int:
        if column not in self.state.bins:
            return END_OF_TIME
        return max(self.state.spans.get(column, (0, 0))[1], self.state.replaced_at)

    @property
    def habits_from(self) -> int:
        """The time from which fine buckets must be kept, so that habits can be measured."""
        if self.state.habits is not None:
            return END_OF_TIME
        return (
            self.complete_at - habits.LONGEST
            if self.has_bins
            else max(self.tallies.state.latest - habits.LONGEST, 0)
        )

    def open(self, now: int) -> None:
        """Honour the config, keeping all that it has not changed."""
        state, wanted = self.state, self._wanted()
        path = self.config.reference.path
        configured = "learnt" if path is None else digest(path)
        if state.configured != configured:
            state.configured = configured
            self.replace(path, now)
            return
        if path and state.path:  # the same file may now be elsewhere
            state.path = str(path.resolve())
        state.learning = {name: kind for name, kind in state.learning.items() if wanted.get(name) == kind}
        for name in [name for name, kind in state.fitted.items() if wanted.get(name) != kind]:
            del state.fitted[name]
            state.bins.pop(name, None)
            state.spans.pop(name, None)
        from_file = self._file_rows() if state.path and wanted.keys() - state.fitted.keys() else None
        if from_file is not None:
            self._fit(from_file, wanted.keys() - state.fitted.keys())
        empty = self.tallies.configure(state.bins, now)
        # A reference from a span of the stream keeps no rows to fill new sheets from.
        from_span = self.has_bins and not state.path and SCORE not in state.spans
        self._refill(empty)
        if from_span and any(part.sheet.name == "decisions" and 0 in part.views for part in empty):
            self.replace(None, now)
        elif empty and state.path:
            self._fill_from(self._file_rows() if from_file is None else from_file, empty)
        self._learn_the_rest()

    def replace(self, source: Path | Events | None, now: int, description: str = "") -> None:
        """Take the reference from a file or from given events, or learn one from the coming events."""
        state = self.state
        rows = None if source is None else self._rows_of(source)
        state.generation += 1
        state.replaced_at = now
        state.path = str(source.resolve()) if isinstance(source, Path) else None
        state.source = description or (source.name if isinstance(source, Path) else "learnt")
        state.bins, state.fitted, state.spans, state.habits = {}, {}, {}, None
        self._release()
        if rows is not None:
            self._fit(rows, self._wanted())
        self._refill(self.tallies.configure(state.bins, now))
        self.tallies.clear_reference(self.tallies.sheets.values())
        if rows is not None:
            self._fill_from(rows, self.tallies.whole())
            self.journal.note(
                now, "reference", source=state.source, rows=len(rows), generation=state.generation
            )
        self._learn_the_rest()

    def take_bins(self, rows: Rows) -> None:
        """Bins alone, for an audit, which has no reference to compare with."""
        self._fit(rows, self._wanted())
        self._release()
        self.tallies.configure(self.state.bins, 0)

    def add(self, changes: Changes, parts: Sequence[Part]) -> None:
        """Add the rows that fall in the reference's span to the reference."""
        for start, end in {self.span(part.sheet) for part in parts} - {(0, 0)}:
            inside = changes.made_between(start, end)
            self.tallies.add_to_reference(
                inside, [part for part in parts if self.span(part.sheet) == (start, end)]
            )

    def in_ledger(self, part: Part) -> bool:
        """Whether the ledger has all that the sheet is made of."""
        source = part.sheet.source
        return source == "labelled" or (source == "predicted" and self.config.labels.sample == 1)

    def hold(self, fresh: Batch) -> None:
        """Keep raw values until there are bins for them."""
        if self.state.learning and len(fresh.records):
            names = self.config.features if JOINT in self.state.learning else self.state.learning
            wanted = [FEATURE + name for name in names if FEATURE + name in fresh.features.columns]
            features = fresh.features.select(wanted).write_ipc(None).getvalue()
            self.state.chunks_held += 1
            chunk = msgspec.msgpack.encode((fresh.records.tobytes(), features))
            self.held.table.put(self.held.key(self.state.chunks_held), chunk)
            self._held_times = np.concatenate([self._held_times, fresh.records["time"]])

    def learn(self, now: int) -> None:
        """Fix the bins once the first rows are all before `now`, and measure habits once the span is."""
        first = self.config.reference.first
        if self.state.learning and self.rows_held >= first:
            last = int(np.partition(self._held_times, first - 1)[first - 1])
            if last < now or self.rows_held > first + MOST_HELD_BEYOND:
                self._fix_bins(last)
        if self.state.habits is None and self.complete_at <= now and self.is_tallied():
            start, end = self.state.spans.get(SCORE, (0, 0))
            self.state.habits = habits.measure(self.tallies, start, end)
            rows = int(self.tallies.reference("decisions")[0].sum())
            self.journal.note(
                end,
                "reference",
                source="learnt",
                rows=rows,
                start=iso(start),
                generation=self.state.generation,
            )

    def _wanted(self) -> dict[str, str]:
        features = {name: f"{each.type} {each.field or name}" for name, each in self.config.features.items()}
        joint = {JOINT: repr(features)} if self.config.drift.joint and len(features) > 1 else {}
        return {SCORE: "numeric", **features, **joint}

    def _learn_the_rest(self) -> None:
        if not self.state.learning:
            self._release()
            self.state.learning = {
                name: kind for name, kind in self._wanted().items() if name not in self.state.fitted
            }

    def _release(self) -> None:
        self.held.delete(self.held.scan())
        self.state.learning = {}
        self._held_times = self._held_times[:0]

    def _chunks(self) -> Iterator[tuple[np.ndarray, bytes]]:
        for _, chunk in self.held.scan():
            records, features = msgspec.msgpack.decode(chunk)
            yield np.frombuffer(records, dtype=RECORD), features

    def _fix_bins(self, last: int) -> None:
        chunks = list(self._chunks())
        frames = [pl.read_ipc(io.BytesIO(features)) for _, features in chunks]
        # A frame without columns has no height either.
        frames = [
            pl.DataFrame({"row": np.arange(len(records))}).hstack(frame)
            for (records, _), frame in zip(chunks, frames, strict=True)
        ]
        rows = plain_rows(concat_records(*(records for records, _ in chunks)), self.codebook)
        rows = replace(rows, features=pl.concat(frames, how="diagonal"))
        # A few stale timestamps must not use up the span.
        early = np.quantile(rows.made[rows.made <= last], 0.05)
        learnt, start = (
            list(self.state.learning),
            int(rows.made[rows.made >= early - 5 * (last - early)].min()),
        )
        self._fit(_in_order(rows.where((rows.made <= last) & rows.served)), learnt)
        self.state.spans |= dict.fromkeys(learnt, (start, max(start + self.config.reference.span, last + 1)))
        older = [it for it in self.tallies.whole() if SCORE in learnt and it.sheet.name != "unbinned"]
        # Their references are empty. New numbers tell a cluster's shards that they are to be filled.
        self.tallies.clear_reference(part.sheet for part in older)
        self._refill(self.tallies.configure(self.state.bins, start), older, rows)
        self._release()
        self._learn_the_rest()

    def _fit(self, rows: Rows, columns: Sequence[str] | set[str] | dict[str, str]) -> None:
        wanted = self._wanted()
        for name in filter(columns.__contains__, wanted):
            self.state.fitted[name] = wanted[name]
            if name == JOINT:
                self._fit_jointly(rows)
                continue
            if name == SCORE:
                self.state.bins |= {SCORE: fit_numeric(rows.score), FINE_SCORE: fit_scores(rows.score)}
                continue
            values = rows.features.get_column(FEATURE + name, default=pl.Series([], dtype=pl.Null))
            if self.config.features[name].type == "numeric":
                numbers: Floats = values.cast(pl.Float64).to_numpy()
                self.state.bins[name] = fit_numeric(numbers)
            else:
                self.state.bins[name] = fit_categories(values.cast(pl.String), self.config.limits.categories)

    def _fit_jointly(self, rows: Rows) -> None:
        slices = {str(Slice()): np.ones(len(rows), dtype=bool)}
        for attribute, codes in zip(self.codebook.attributes, rows.groups.T, strict=True):
            for code in np.unique(codes).tolist():
                slices[str(Slice((attribute.name,), (attribute.groups[code],)))] = codes == code
        bins = {
            name: it for name in self.config.features if isinstance(it := self.state.bins.get(name), Bins)
        }
        if basis := fit_basis(rows, bins, slices):
            self.state.bins[JOINT] = basis

    def _refill(
        self, empty: list[Part], reference_only: Sequence[Part] = (), held: Rows | None = None
    ) -> None:
        """Fill new sheets from the ledger, and what it lacks (features, unsampled ids) from `held`."""
        sources = [(True, self.filed())]
        sources.append((False, _in_chunks(held) if held is not None else ()))
        for wanted, batches in sources:
            parts = [part for part in empty if self.in_ledger(part) == wanted]
            others = [part for part in reference_only if self.in_ledger(part) == wanted]
            for changes in batches if parts or others else ():
                self.tick()
                self.tallies.add(changes, parts)
                self.add(changes, parts + others)
        for part in filter(self.in_ledger, empty):
            state = self.tallies.state.sheets[part.sheet.name]
            state.since = min(state.since, self.ledger.state.complete_since)

    def _file_rows(self) -> Rows:
        return self._rows_of(Path(str(self.state.path)))

    def _rows_of(self, source: Path | Events) -> Rows:
        events = (
            read_events(source, self.config, "predictions", need_ids=False)
            if isinstance(source, Path)
            else source
        )
        rows, unknown = table_rows(events, self.config, self.codebook, versions=False)
        rejected = events.rejected + Counter(unknown_class=unknown.total())
        if not len(rows) or rejected.total() > self.config.findings.quality * events.read:
            reasons = (
                ", ".join(f"{count} {reason}" for reason, count in rejected.most_common()) or "it is empty"
            )
            name = source if isinstance(source, Path) else "span"
            raise UserError(f"The reference {name} has too many unusable rows: {reasons}.")
        return rows

    def _fill_from(self, rows: Rows, parts: list[Part]) -> None:
        for changes in _in_chunks(rows):
            self.tick()
            self.tallies.add_to_reference(changes, parts)
        self.state.habits = self._habits_of(rows)

    def _habits_of(self, rows: Rows) -> Habits:
        end = int(rows.made.max()) + 1
        if rows.made.min() == end - 1:
            return Habits()
        scratch = Tallies(TalliesState(), self.config, self.codebook, Space(MemoryStore().meta, b""), Pages())
        scratch.configure(self.state.bins, 0)
        scratch.levels.move_on(end + habits.LONGEST, [], [], end - habits.LONGEST)
        for changes in _in_chunks(rows.where(rows.made >= end - habits.LONGEST)):
            scratch.add(changes, scratch.whole(habits.sheets(scratch)))
        return habits.measure(scratch, int(rows.made.min()), end)


def table_rows(
    events: Events, config: ModelConfig, codebook: Codebook, *, versions: bool
) -> tuple[Rows, Counter[Stream]]:
    """A table's rows with their own labels, and how many of their classes were unknown."""
    frame = events.frame
    if "twin" in frame.columns:
        frame = frame.filter(pl.col("twin").is_null()).drop("twin")
    frame = frame if versions else frame.drop("version", strict=False)
    return complete_rows(frame, codebook, config.labels)


def _in_order(rows: Rows) -> Rows:
    """By their values, so that not even a fit's rounding depends on the order in which they came."""
    table = rows.features.drop("row").with_columns(made=rows.made, score=rows.score)
    return rows.take(
        table.select(pl.arg_sort_by("made", "score", *sorted(table.columns))).to_series().to_numpy()
    )


def _in_chunks(rows: Rows) -> Iterator[Changes]:
    for start in range(0, len(rows), _CHUNK):
        yield Changes.adding(rows.take(np.arange(start, min(start + _CHUNK, len(rows)))))


def digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return file_digest(file, "blake2b").hexdigest()[:32]
    except OSError as error:
        raise UserError(f"The reference {path} cannot be read: {error.strerror}.") from None
