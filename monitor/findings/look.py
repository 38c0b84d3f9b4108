"""What a detector is given: one version's tallies at one moment, summed over spans of every length."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from monitor.arrays import Floats, Ints, ratio
from monitor.config.model import ModelConfig
from monitor.findings.finding import Finding, Key
from monitor.ledger.codebook import Codebook
from monitor.ledger.intake import Intake
from monitor.ledger.ledger import LedgerState
from monitor.ledger.versions import ALL, Version
from monitor.stats.delay import mean_seconds
from monitor.stats.habits import Habits, dispersion
from monitor.stats.reading import LabelsKnown, Reading
from monitor.tally.levels import Run
from monitor.tally.sheet import Sheet
from monitor.tally.tallies import ALL_VERSIONS, Tallies
from monitor.times import DAY, HOUR, MINUTE, SECOND, WEEK, ceil_to, floor_to

_STEP = 5 * MINUTE
# How many whole buckets back each span starts. Gaps get lengths that grow by about √2.
_GAP_SPANS = {
    _STEP: (0, 1, 2, 3, 4, 6, 9, 13, 19, 27),
    HOUR: (0, 1, 2, 3, 4, 6, 8, 11, 16, 23, 32, 45, 64, 90, 128, 180),
    DAY: (10, 14, 20, 28, 40, 56, 80, 112, 160, 224, 364),
}
_PART_DAY_SPANS = {_STEP: (0, 1, 3, 7, 15), HOUR: (0, 1, 2, 4, 8, 16)}
_WHOLE_DAY_SPANS = {HOUR: (24, 48, 96, 168), DAY: (14, 28, 56, 112, 224, 364)}
# How often spans of a day and more are looked at.
SLOW = 3 * HOUR
# The distance (root of PSI) that hours may stray when the reference cannot say how far they usually do.
UNKNOWN_HABIT = 0.3


@dataclass
class Spans(Reading):
    """Sheets as [span, slice, column], shortest span first."""

    # What each span counts as in judging habits: 0 part of a day, 1 whole days, 2 whole weeks.
    wholeness: Ints = field(default_factory=lambda: np.zeros(0, dtype=np.int64))

    def __len__(self) -> int:
        return len(self.starts)


@dataclass
class Look:
    config: ModelConfig
    codebook: Codebook
    tallies: Tallies
    intake: Intake
    ledger: LedgerState
    baselines: Mapping[str, str]
    habits: Habits | None  # None until the reference is complete
    # When each column's reference was complete. What came earlier is not compared with it.
    compared_from: Callable[[str], int]
    labels_known: LabelsKnown
    expects_labels: bool  # they have a topic or a file
    time: int
    previous_look: int
    # At the start of a stream and at the end of a file, nothing waits for its usual turn.
    thorough: bool
    # Whether spans shorter than an hour are read. If not, the look is on the hour.
    fine: bool
    # Nothing comes after this look, so buckets that have not ended can be read.
    final: bool = False
    version: Version | None = None
    predecessor: Version | None = None
    # All the model's open findings, and those of the detector that is looking.
    findings: Sequence[Finding] = ()
    open: Mapping[Key, Finding] = field(default_factory=dict)
    # By kind and subject, findings that have closed: evidence from before then is spent.
    closed: Mapping[tuple[str, str], Sequence[tuple[Key, int]]] = field(default_factory=dict)
    # Values that detectors work out for export, by metric name: labels and value.
    measured: dict[str, list[tuple[dict[str, str], float]]] = field(default_factory=dict)

    # By sheet, as estimated at the first look of this hour.
    dispersions: dict[str, float] = field(default_factory=dict)

    @property
    def version_name(self) -> str:
        return self.version.name if self.version else ALL

    @property
    def shelf(self) -> int:
        return self.version.shelf if self.version else ALL_VERSIONS

    @property
    def end(self) -> int:
        return ceil_to(self.time, MINUTE)

    @property
    def hour(self) -> int:
        """The end of what can be read from sheets that are kept by the hour."""
        return ceil_to(self.time, HOUR) if self.final else floor_to(self.time, HOUR)

    @property
    def began(self) -> int:
        return max(self.tallies.state.earliest, self.version.first if self.version else 0)

    @property
    def is_timeless(self) -> bool:
        return self.tallies.state.latest <= 1

    def compares(self, sheet: Sheet, spans: Spans) -> bool:
        """Whether the sheet's reference is complete: a feature that was added later learns its own."""
        return self.compared_from(sheet.fitted_on) <= int(spans.ends[0])

    def first_in(self, period: int) -> bool:
        return self.thorough or self.time // period != self.previous_look // period

    @cached_property
    def spans(self) -> Spans:
        """Spans that end now, for comparing groups with each other. The long ones wait their turn."""
        lengths = (
            _GAP_SPANS if self.first_in(SLOW) else {_STEP: _GAP_SPANS[_STEP], HOUR: _GAP_SPANS[HOUR][:10]}
        )
        return self.over([(self.starts(self.end, lengths), self.end, 0)])

    @cached_property
    def hourly_spans(self) -> Spans:
        """As `spans`, for sheets that are kept by the hour."""
        long = self.first_in(SLOW)
        lengths = {HOUR: (0, 1, 3, 7, 15, 31, 63, 127), DAY: (10, 20, 40, 80, 160, 364)}
        return self.over([(self.starts(self.hour, lengths if long else {HOUR: (0, 1, 3)}), self.hour, 0)])

    @cached_property
    def reference_spans(self) -> Spans:
        """Spans for comparing with the reference: parts of a day, and whole days. None while it is learnt."""
        return self._against_reference(self.end) if self.end % _STEP == 0 or self.thorough else self.over([])

    @cached_property
    def before(self) -> Reading:
        """What "new" is measured from: the last month of the version before, or else the reference."""
        if self.predecessor is None:
            return self.spans.reference
        shelf, start = (
            self.predecessor.shelf,
            max(floor_to(min(self.predecessor.last, self.time), DAY) - 28 * DAY, 0),
        )
        tallies, end = self.tallies, self.end
        return self.reading(lambda sheet: tallies.spans(sheet, shelf, [start], end)[0])

    @property
    def before_name(self) -> str:
        return f"version {self.predecessor.name}" if self.predecessor else "the reference"

    def reading(self, summed: Callable[[str], Ints]) -> Reading:
        return Reading(self.config, self.tallies, self.baselines, summed)

    def over(self, parts: Sequence[tuple[list[int], int, int | list[int]]]) -> Spans:
        """Spans from lists of starts (latest first), each list with its end and wholeness."""
        parts = [part for part in parts if part[0]]

        # A closure over `self` would be a cycle, and keep each look's arrays until the next collection.
        tallies, shelf = self.tallies, self.shelf

        def summed(sheet: str) -> Ints:
            sums = [tallies.spans(sheet, shelf, starts, end) for starts, end, _ in parts]
            return sums[0] if len(sums) == 1 else np.concatenate(sums)

        rows = [
            (start, end, whole[position] if isinstance(whole, list) else whole)
            for starts, end, whole in parts
            for position, start in enumerate(starts)
        ]
        columns = np.array(rows, dtype=np.int64).reshape(-1, 3).T
        return Spans(
            *(self.config, self.tallies, self.baselines, summed, columns[2]),
            starts=columns[0],
            ends=columns[1],
            labels_known=self.labels_known,
        )

    def grain(self, time: int) -> int:
        """The finest buckets that are kept this far back."""
        if self.fine and time > self.time - 3 * HOUR:
            return _STEP
        return HOUR if time > self.time - WEEK else DAY

    def between(self, start: int, end: int) -> Spans:
        """One span that holds this time, for sheets that are kept by the minute; none if it is empty."""
        start, end = max(floor_to(start, self.grain(start)), 0), min(ceil_to(end, self.grain(end)), self.end)
        return self.over([([start] if start < end else [], end, 0)])

    def habit(self, spans: Spans, name: str) -> Floats:
        """[span, 1, 1]: how far the sheet usually strays over such a span, as a root of PSI."""
        habits = self.habits or Habits()
        within_day = max(habits.within_day.get(name, 0.0), 0.0 if self.knows_habits else UNKNOWN_HABIT)
        return np.array([within_day, habits.between_days.get(name, 0.0), 0.0])[spans.wholeness, None, None]

    @property
    def knows_habits(self) -> bool:
        return self.habits is not None and self.habits.covers >= 0.9 * DAY

    def dependence(self, reading: Reading, sheet: str) -> Floats:
        """How many of the rows of `decisions` or `outcomes` say as much as one independent row.

        Shaped to divide [..., slice, subject].
        """
        factor = self.dispersions[sheet]
        people = "labelled_people" if sheet == "outcomes" else "people"
        if people not in self.tallies.sheets:
            return np.array(factor)
        squares = (reading[people][..., 0, :].astype(float) ** 2).sum(axis=-1)
        repeats = ratio(squares, reading[sheet][..., 0, :].sum(axis=-1))
        return np.fmax(_with_margin(np.maximum(repeats, 1), 1.15), factor)[..., None, None]

    @cached_property
    def recent_delays(self) -> Ints:
        """The population's row of the sheet `delays`, over the last four weeks."""
        start = max(floor_to(self.hour, DAY) - 4 * WEEK, 0)
        runs = Run(DAY, start, floor_to(self.hour, DAY)), Run(HOUR, floor_to(self.hour, DAY), self.hour)
        return np.asarray(self.tallies.total("delays", ALL_VERSIONS, runs)[0])

    @cached_property
    def label_delay(self) -> int:
        """How long labels have lately taken, on average."""
        return round(float(np.nan_to_num(mean_seconds(self.recent_delays))) * SECOND)

    @cached_property
    def labels_are_late(self) -> bool:
        """Whether the last day's labels mostly describe decisions that are too old to be woken for."""
        runs = [Run(HOUR, max(self.hour - DAY, 0), self.hour)]
        delays = self.tallies.total("delays", self.shelf, runs)[0]
        return bool(self.config.labels.default) or bool(mean_seconds(delays) * SECOND > DAY)

    def estimate_dispersion(self, sheet: str) -> float:
        partitions = self.tallies.slices(sheet).partitions
        estimates = [self.habits.dispersion if self.habits else 1.0]
        for width, reach in ((HOUR, WEEK), (_STEP, 2 * HOUR)):
            end = floor_to(self.time, width)
            start = max(end - reach, floor_to(min(self.tallies.state.earliest, end), width))
            found, freedom = dispersion(
                self.tallies.buckets(sheet, ALL_VERSIONS, Run(width, start, end)).sum(axis=-1), partitions
            )
            estimates.append(found)
            if freedom > 100 or not self.fine:
                break
        return float(_with_margin(np.array(max(estimates)), 1.5))

    def starts(
        self, end: int, lengths: Mapping[int, Sequence[int]], earliest: int = 0, offset: int = 1
    ) -> list[int]:
        """Latest first, and no more than one from before the data began."""
        starts: list[int] = []
        lengths = {width: counts for width, counts in lengths.items() if self.fine or width != _STEP}
        for width, counts in lengths.items():
            for count in counts:
                start = floor_to(end - offset, width) - count * width
                if start < earliest:
                    recent = end - earliest < 2 * HOUR and _STEP in lengths
                    start = ceil_to(earliest, _STEP if recent else HOUR if end - earliest <= WEEK else DAY)
                if start < (starts[-1] if starts else end):
                    starts.append(start)
                if start <= self.began:
                    return starts
        return starts

    def _against_reference(self, end: int) -> Spans:
        if self.habits is None:
            return self.over([])
        part_days = (self.starts(end, _PART_DAY_SPANS, self.compared_from("score")), end, 0)
        if not self.first_in(SLOW):
            return self.over([part_days])
        day_end = end if self.thorough and not self.knows_habits else floor_to(end, HOUR)
        lengths = _WHOLE_DAY_SPANS if day_end % HOUR == 0 else {_STEP: (), **_WHOLE_DAY_SPANS}
        starts = self.starts(day_end, lengths, self.compared_from("score"), offset=0)
        covered = [day_end - max(start, self.began) for start in starts]
        wholeness = [
            2 if length >= WEEK else int(length % DAY == 0 or not self.knows_habits) for length in covered
        ]
        return self.over([part_days, (starts, day_end, wholeness)])


def _with_margin(factor: Floats, margin: float) -> Floats:
    """Clustered counts have heavier tails than their variance suggests."""
    return 1 + margin * (factor - 1)
