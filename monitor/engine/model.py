"""One monitored model: events go in, and tallies, findings and samples come out."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from monitor.arrays import Ints, Mask
from monitor.catalogue import Samples, declare, each
from monitor.config.model import ModelConfig
from monitor.decode.events import Events
from monitor.engine.joining import Joining
from monitor.engine.reference import Reference
from monitor.engine.schedule import Minutes, minutes_of
from monitor.findings.book import Book
from monitor.findings.criteria import judged_rates
from monitor.findings.look import Look
from monitor.findings.trust import TRUSTED, trusted
from monitor.ledger.cabinets import Cabinet
from monitor.ledger.codebook import Batch
from monitor.ledger.ledger import Effect
from monitor.ledger.records import Changes, Rows
from monitor.ledger.versions import ALL
from monitor.state.journal import Journal
from monitor.state.store import Space
from monitor.stats import drift, versions
from monitor.stats.catalogue import statistics
from monitor.stats.estimates import estimate
from monitor.stats.reading import LabelsKnown, Reading, Window
from monitor.tally.levels import Run, width_for
from monitor.tally.pages import Pages
from monitor.tally.tallies import ALL_VERSIONS, Tallies
from monitor.times import DAY, END_OF_TIME, MINUTE, SECOND, YEAR, ceil_to, floor_to
from monitor.words import OVERFLOW, UNKNOWN

EVENT_TIME = declare(
    "event_time_seconds", "How far in event time the model has come. Windows end here.", "model"
)
WINDOW_START = declare("window_start_timestamp_seconds", "Where the window really starts.", "model", "window")
BASELINE = declare(
    "baseline_info", "The group that an attribute's others are compared with.", "model", "attribute", "group"
)
REFERENCE_READY = declare(
    "reference_ready", "0 while the reference is being learnt, and 1 once it is frozen.", "model"
)
REFERENCE_ROWS = declare("reference_rows", "Predictions in the reference so far.", "model")
LOOKS_AT_ONCE = 64


class Model(Joining):
    def __init__(
        self,
        name: str,
        config: ModelConfig,
        space: Space,
        cabinet: Cabinet,
        pages: Pages,
        tick: Callable[[], None] = lambda: None,
    ) -> None:
        """Opens what is stored. Call `start` before feeding it."""
        super().__init__(name, config, space, cabinet)
        self._tick = tick
        self._looking_at = 0
        # While a batch is taken in parts: its changes, and the time from which they still wait.
        self._untallied: tuple[Changes, int] | None = None
        state = self.state
        self.journal = Journal(space.within(b"journal"))
        self.tallies = Tallies(state.tallies, config, self.codebook, space.within(b"tallies"), pages)
        self.reference = Reference(
            state.reference,
            config,
            self.codebook,
            self.ledger,
            self.tallies,
            space.within(b"held"),
            self.journal,
            tick,
            self._filed,
            self.is_tallied,
        )
        self.book = Book(state.findings, name, self.journal)

    def start(self) -> None:
        before = self.state.config
        super().start()
        if changed := {key: it for key, it in self.state.config.items() if before and before.get(key) != it}:
            self.journal.note(self.now, "config", changed=changed)
            for attribute in self.codebook.attributes:
                attribute.begin_config()
        self.reference.open(self.now)
        self.book.end_outdated(self.now, self.reference.state.generation)

    def feed(self, batches: list[Events], until: int) -> bool:
        """Take in events, and move on to `until`: every event before it should have been fed by now.

        True if any was set aside for its class.
        """
        if not batches:  # most turns of an idle daemon
            self._move_on(({}, {}), until, lambda before: None)
            return False
        batch, unknown_classes = self.codebook.write(batches, inline_labels=self.inline_labels)
        self.state.intake.count(batches, unknown_classes, max(until, self.now))
        effect = self.ledger.take_in(batch)
        fresh = batch.take(effect.fresh) if self.reference.state.learning else None
        self.advance(effect.changes, until, fresh, rewrites=self._rewrites_past(effect))
        return bool(unknown_classes)

    def advance(
        self, changes: Changes, until: int, fresh: Batch | None = None, *, rewrites: bool = False
    ) -> None:
        """Tally joined rows, and judge the findings on the way to `until`. `fresh` is for the reference."""
        done = 0

        def tally(before: int) -> None:
            nonlocal done

            def is_due(rows: Rows) -> Mask:
                return (rows.due >= done) & (rows.due < before)

            if fresh:
                self.reference.hold(fresh.take(np.flatnonzero(is_due(changes.fresh))))
            self._tally(changes.where(is_due))
            done, self._untallied = before, None if before == END_OF_TIME else (changes, before)

        self._move_on(minutes_of(changes), until, tally, look_ahead=not rewrites)

    def is_tallied(self) -> bool:
        """Whether new sheets have all their rows. One worker fills them at once."""
        return True

    def look(self, time: int, *, thorough: bool = False, fine: bool = True, final: bool = False) -> None:
        """Judge the findings on what happened before `time`."""
        self.reference.learn(time)
        self._looking_at = ceil_to(time, MINUTE)
        look = Look(
            self.config,
            self.codebook,
            self.tallies,
            self.state.intake,
            self.ledger.state,
            self.baselines(self._looking_at),
            self.reference.state.habits,
            self.reference.compared_from,
            self.labels_known(time),
            not self.inline_labels,
            time,
            self.state.looked,
            thorough or final,
            fine,
            final,
        )
        self.book.judge(look, self.reference.state.generation)
        self.state.looked, self._looking_at = time, 0

    def housekeep(self) -> bool:
        self.tallies.prune()
        self.journal.forget(self.now - self.config.history)
        return super().housekeep()

    def baselines(self, time: int) -> dict[str, str]:
        """Each attribute's configured baseline, else its largest group: in the reference, or so far."""
        sizes = self.tallies.reference("decisions").sum(axis=1) * (self.reference.complete_at <= time)
        slices = self.tallies.slices("decisions")
        chosen = {}
        for attribute in self.codebook.attributes:
            members = [
                i
                for i in slices.partitions.get(attribute.name, ())
                if slices.slices[i].group not in (UNKNOWN, OVERFLOW)
            ]
            if attribute.baseline is not None:
                chosen[attribute.name] = attribute.baseline
            elif members:
                known = sizes if sizes[members].any() else self._sizes_before(time)
                chosen[attribute.name] = slices.slices[members[int(known[members].argmax())]].group
        return chosen

    def window(self, name: str, runs: list[Run], version: str = ALL, min_count: int = 0) -> Window:
        shelf = next(
            (each.shelf for each in self.codebook.versions.live if each.name == version), ALL_VERSIONS
        )
        summed = partial(self.tallies.total, shelf=shelf, runs=runs)
        labels = {"model": self.name, "version": version, "window": name}
        return Window(
            *(self.config, self.tallies, self.baselines(self.now + 1), summed, labels, min_count),
            starts=np.array(runs[0].start if runs else 0),
            ends=np.array(runs[-1].end if runs else 0),
            labels_known=self.labels_known(self.now + 1),
        )

    def labels_known(self, time: int) -> LabelsKnown:
        return LabelsKnown(self.book.state.labels_lack, self.reference.can_calibrate(time))

    def unknown_classes(self, events: Events) -> Mask:
        """Marks those of the events just fed that were set aside for their class."""
        return self.codebook.unknown_classes(events, inline_labels=self.inline_labels)

    def windows(self) -> dict[str, list[Run]]:
        lengths = self.config.window_lengths.items()
        return {
            name: self.tallies.levels.cover(self.now - length, self.now + 1, width_for(length))
            for name, length in lengths
        }

    def evaluate(self, min_count: int = 0) -> list[Samples]:
        runs = self.windows()
        samples = [*self.health(), *self._descriptions(runs, min_count)]
        live = {each.name: self.codebook.versions.before(each) for each in self.codebook.versions.live}
        windows = {it: [self.window(name, runs[name], it, min_count) for name in runs] for it in (ALL, *live)}
        for version, theirs in windows.items():
            if version == ALL or any(window.has_rows for window in theirs):
                samples += [table for window in theirs for table in statistics(window)]
            if (before := live.get(version)) and (rates := judged_rates(self.config)):
                for window, earlier in zip(theirs, windows[before.name], strict=True):
                    if window.has_rows and earlier.has_rows:
                        samples += versions.compare(window, earlier, rates)
        if estimate(window := windows[ALL][0]):
            marks = trusted(window, self.book.state.open)
            samples.append(Samples(TRUSTED, marks, {"model": self.name}, window.slices.labels[: len(marks)]))
        return samples

    def health(self) -> Iterator[Samples]:
        labels = {"model": self.name}
        yield from self.state.intake.samples(self.name, self.ledger.state)
        yield from self.book.samples()
        yield Samples(EVENT_TIME, self.now / SECOND, labels)
        yield Samples(REFERENCE_READY, self.reference.complete_at <= self.now + 1, labels)

    def _descriptions(self, windows: dict[str, list[Run]], min_count: int) -> Iterator[Samples]:
        labels = {"model": self.name}
        since = self.tallies.state.sheets["decisions"].since
        starts = [max(runs[0].start, since) / SECOND for runs in windows.values()]
        yield Samples(WINDOW_START, starts, labels, each("window", list(windows)))
        baselines = self.baselines(self.now + 1)
        rows = [{"attribute": attribute, "group": group} for attribute, group in baselines.items()]
        yield Samples(BASELINE, np.ones(len(rows)), labels, rows)
        reference = Reading(self.config, self.tallies, baselines, self.tallies.reference)
        size = reference["decisions"][0].sum()
        yield Samples(REFERENCE_ROWS, size if self.reference.has_bins else self.reference.rows_held, labels)
        if size >= min_count:
            yield from drift.reference_samples(reference, self.name)

    def _sizes_before(self, time: int) -> Ints:
        start = max(floor_to(min(time, self.tallies.state.latest) - YEAR, DAY), 0)
        # A look must not count what was read ahead of it.
        if time == self._looking_at:
            return np.asarray(self.tallies.spans("decisions", ALL_VERSIONS, [start], time)[0].sum(axis=1))
        runs = [Run(DAY, start, ceil_to(time, DAY))]
        return np.asarray(self.tallies.total("decisions", ALL_VERSIONS, runs).sum(axis=1))

    def _rewrites_past(self, effect: Effect) -> bool:
        labelled = effect.changes.labelled
        # Calibration is judged on labels by their prediction's time, whatever their delay.
        revises = effect.revises or "calibration" in self.config.fairness.criteria
        return revises or bool(
            (labelled.made < self.reference.complete_at).any() and self.reference.state.path is None
        )

    def _move_on(
        self, minutes: Minutes, until: int, tally: Callable[[int], None], *, look_ahead: bool = False
    ) -> None:
        """Judge the findings on the way to `until`. `tally` adds the rows that are due before a time.

        Rows that only add to later buckets may go in ahead of a look. But fine buckets are kept until the
        looks that read them are done, so even then a long time is taken in parts.
        """
        until = max(until, self.now)
        self.state.schedule, looks = self.state.schedule.after(minutes, self.now, until)
        times, step = list(looks), LOOKS_AT_ONCE if look_ahead else 1
        for first in range(0, len(times) + 1, step):
            some, is_last = times[first : first + step], first + step > len(times)
            end = until if is_last else some[-1]
            fine = [time for time in some if looks[time].fine]
            self.tallies.levels.move_on(end, some, fine, self.reference.habits_from)
            tally(END_OF_TIME if is_last else end)
            for time in some:
                self._tick()
                self.look(time, thorough=looks[time].young, fine=looks[time].fine)
            self.reference.learn(end)
            self.state.now = end
            if (first + step) % LOOKS_AT_ONCE == 0:
                self.tallies.prune()

    def _filed(self) -> Iterator[Changes]:
        """The ledger's rows, as far as they have been tallied."""
        if self.ledger.state.records:
            yield from self.ledger.everything()
        if self._untallied:
            changes, start = self._untallied
            yield changes.where(lambda rows: rows.due >= start).each(Rows.taken_back)

    def _tally(self, changes: Changes) -> None:
        parts = self.tallies.whole()
        self.tallies.add(changes, parts)
        self.reference.add(changes, parts)
