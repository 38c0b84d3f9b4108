"""What a statistic reads: sums of tallies, beside the reference."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar, TypeVarTuple, cast

import numpy as np
from numpy.typing import ArrayLike

from monitor.arrays import Ints, Mask
from monitor.catalogue import Metric, Samples
from monitor.config.model import ModelConfig
from monitor.tally.sheet import Sheet
from monitor.tally.slices import SliceList
from monitor.tally.tallies import Tallies
from monitor.times import END_OF_TIME

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


@dataclass(frozen=True)
class LabelsKnown:
    """What is known of a model's labels beyond any one reading."""

    # What they have been found to lack (see `visibility`), each with the times from and until which they did.
    lacking: dict[str, tuple[int, int]] = field(default_factory=dict)
    can_calibrate: bool = False


@dataclass
class Reading:
    """Sheets summed as [..., slice, column], and remembered.

    A sheet that is not kept by intersection has only the first of the slices, in the same order.
    """

    config: ModelConfig
    tallies: Tallies
    chosen_baselines: Mapping[str, str]
    summed: Callable[[str], Ints]
    # [...]: the times that it covers.
    starts: Ints = field(default_factory=lambda: np.array(0), kw_only=True)
    ends: Ints = field(default_factory=lambda: np.array(END_OF_TIME), kw_only=True)
    labels_known: LabelsKnown = field(default=LabelsKnown(), kw_only=True)
    _sums: dict[str, Ints] = field(default_factory=dict, init=False)
    _derived: dict[object, Any] = field(default_factory=dict, init=False)

    def __getitem__(self, sheet: str) -> Ints:
        if sheet not in self._sums:
            self._sums[sheet] = self._read(sheet)
        return self._sums[sheet]

    def _read(self, sheet: str) -> Ints:
        return self.summed(sheet)

    def derived(self, function: Callable[["Reading", *Arguments], T], *arguments: *Arguments) -> T:
        """The function of this reading, remembered."""
        if (key := (function, arguments)) not in self._derived:
            self._derived[key] = function(self, *arguments)
        return cast(T, self._derived[key])

    def lacks(self, what: str) -> Mask:
        since, until = self.labels_known.lacking.get(what, (0, 0))
        return np.asarray((self.starts < until) & (self.ends > since))

    @property
    def is_reference(self) -> bool:
        return self.summed == self.tallies.reference

    @property
    def sheets(self) -> Mapping[str, Sheet]:
        return self.tallies.sheets

    @cached_property
    def slices(self) -> SliceList:
        return self.tallies.slices("decisions")

    @cached_property
    def baselines(self) -> Ints:
        """Each slice's baseline, or -1."""
        return self.slices.baselines(self.chosen_baselines)

    @cached_property
    def reference(self) -> "Reading":
        """The same object until the reference changes, so that what is derived from it is kept."""
        key = tuple(self.chosen_baselines.items()), len(self.slices)
        if key not in (kept := self.tallies.from_reference):
            kept.clear()
            kept[key] = Reading(self.config, self.tallies, self.chosen_baselines, self.tallies.reference)
        return cast(Reading, kept[key])


@dataclass
class Window(Reading):
    """One version's reading over one window, for export.

    A slice with fewer than `min_count` people reads as empty, and its values are left out.
    """

    labels: Mapping[str, str] = field(default_factory=dict)
    min_count: int = 0

    @property
    def has_rows(self) -> bool:
        return bool(self["decisions"][0].any() or self["outcomes"][0].any())

    @property
    def is_main(self) -> bool:
        """Statistics that would be many series, and need much data, are exported for this window alone."""
        lengths = self.config.window_lengths
        longest = lengths.get(self.labels["window"], END_OF_TIME) >= max(lengths.values())
        return longest and self.labels["version"] == "all"

    def withheld(self, sheet: str) -> Mask:
        return self._withheld["outcomes" if self.sheets[sheet].source == "labelled" else "decisions"]

    @cached_property
    def _withheld(self) -> dict[str, Mask]:
        counts = {sheet: self.summed(sheet).sum(axis=-1) for sheet in ("decisions", "outcomes")}
        return {sheet: (count > 0) & (count < self.min_count) for sheet, count in counts.items()}

    def _read(self, sheet: str) -> Ints:
        counts = self.summed(sheet)
        counts[self.withheld(sheet)[: len(counts)]] = 0
        return counts

    def samples(
        self,
        metric: Metric,
        values: ArrayLike,
        columns: Sequence[Mapping[str, str]] = ({},),
        counted_in: str | None = None,
    ) -> Samples:
        """`values` is [slice, column]. Name the sheet where they are counts, which would read as 0."""
        table = np.array(values, dtype=float).reshape(-1, len(columns))
        if counted_in:
            table[self.withheld(counted_in)[: len(table)]] = np.nan
        return Samples(metric, table, self.labels, self.slices.labels[: len(table)], columns)
