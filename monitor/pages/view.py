"""What a section is given: one model's figures over one window. It holds nothing that the engine changes."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from monitor.arrays import Floats, Ints
from monitor.config.model import ModelConfig
from monitor.findings.criteria import Tolerances, judged_rates
from monitor.findings.look import Look
from monitor.ledger.versions import ALL
from monitor.pages.blocks import Column, Estimate, Table, Unit
from monitor.pages.figures import Figures
from monitor.pages.findings import Told
from monitor.stats.rates import RATES, of_baseline
from monitor.tally.slices import SliceList

_INITIALS = ("tpr", "fpr", "ppv", "npv", "mae", "rmse", "ks")
GROUP = Column("name", "Group")


@dataclass(frozen=True)
class View:
    model: str
    config: ModelConfig
    window: str
    time: int  # where the window ends
    figures: Figures
    slices: SliceList
    baselines: Ints
    findings: Sequence[Told]
    # The most groups that a block lists, and the most intersections.
    room: tuple[int, int] = (40, 12)
    # A regression model's tolerance.
    amount: float = np.nan
    # The parts of a report's span, and the predictions by when they were made. Their `time` is their start.
    steps: Sequence["View"] = ()
    cohorts: Sequence["View"] = ()
    # For such a step: the share of it that lies within the report's span.
    covered: float = 1.0

    def values(self, metric: str, **labels: str) -> Floats:
        """[slice]"""
        return self.figures.by_slice(metric, self.slices, **self._scope | labels)

    def estimates(self, metric: str, **labels: str) -> list[Estimate]:
        """[slice], for a metric that has `_lower` and `_upper`."""
        parts = (self.values(metric + end, **labels).tolist() for end in ("", "_lower", "_upper"))
        return list(map(Estimate, *parts))

    def series(self, metric: str, **labels: str) -> list[tuple[dict[str, str], float]]:
        return self.figures.series(metric, **self._scope | labels)

    def total(self, metric: str, **labels: str) -> float:
        return self.figures.total(metric, **self._scope | labels)

    def choices(self, metric: str, label: str, **labels: str) -> list[str]:
        scope = {name: value for name, value in self._scope.items() if name != label}
        return self.figures.choices(metric, label, **scope | labels)

    @cached_property
    def sizes(self) -> Floats:
        """[slice]: predictions; NaN where withheld."""
        return self.values("window_predictions")

    @cached_property
    def labelled(self) -> Floats:
        # With many classes, each one's four counts take in every label.
        outcomes = self.choices("confusion", "outcome")
        outcomes = [each for each in outcomes if each.partition(":")[2] == outcomes[0].partition(":")[2]]
        return sum((self.values("confusion", outcome=each) for each in outcomes), np.zeros(len(self.slices)))

    @cached_property
    def judged(self) -> list[str]:
        """The rates that the criteria compare."""
        return judged_rates(self.config)

    def longest(self) -> "View":
        """Statistics that need much data are kept for the longest window alone."""
        lengths = self.config.window_lengths
        return replace(self, window=max(lengths, key=lengths.__getitem__)) if self.window in lengths else self

    def measures(self, rate: str) -> bool:
        return not np.isnan(self.values("gap", rate=rate)).all()

    def compared(self) -> list[str]:
        """The criteria's rates that have gaps here; failing that, the first other one that has."""
        return [*filter(self.measures, self.judged)] or [*filter(self.measures, self.choices("gap", "rate"))][
            :1
        ]

    def tolerance(self, rate: str, level: str = "rate") -> list[tuple[float, float]]:
        """[slice]: the gaps that are no finding. NaN for a rate that no criterion compares."""
        if rate not in self.judged:
            return [(np.nan, np.nan)] * len(self.slices)
        theirs = of_baseline(self.values(level, rate=rate)[:, None], self.baselines)
        # Of a look, tolerances need only the config and the time.
        tolerances = Tolerances(cast(Look, self), self.slices.slices, [rate])
        if self.config.task == "regression":
            fall = rise = np.fmax(self.amount, tolerances.accepted)
        else:
            fall, rise = tolerances(theirs)
        return list(zip((-fall[:, 0]).tolist(), rise[:, 0].tolist(), strict=True))

    def about(self, *kinds: str, subject: str | None = None, version: str = ALL) -> dict[int, list[Told]]:
        """Findings by the position of their slice."""
        found: dict[int, list[Told]] = {}
        for each in self.findings:
            position = self._positions.get((each.attribute, each.group))
            ours = each.kind in kinds and each.version == version and subject in (None, each.subject)
            if ours and position is not None:
                found.setdefault(position, []).append(each)
        return found

    def listed(
        self, *, crossed: bool = False, first: Iterable[int] = (), most: int = 0
    ) -> tuple[list[int], int]:
        """The groups, or the intersections, that there is room for, and how many are left out.

        Those in `first` and the baselines are kept before the largest.
        """
        depth, first = self.slices.depth, {*first}
        weight = np.nan_to_num(np.fmax(self.sizes, self.labelled))
        present = (self.sizes != 0) | (self.labelled != 0) | np.isin(np.arange(len(depth)), list(first))
        candidates = np.flatnonzero(present & (depth > 1 if crossed else depth == 1)).tolist()
        baselines = set(self.baselines.tolist())
        candidates.sort(key=lambda i: (i not in first, i not in baselines, -weight[i]))
        kept = candidates[: most or self.room[crossed]]
        kept.sort(key=lambda i: (depth[i], self.slices.slices[i].attributes, i not in baselines, -weight[i]))
        return kept, len(candidates) - len(kept)

    def name(self, position: int) -> str:
        return str(self.slices.slices[position]) if position else "Everyone"

    def table(
        self,
        title: str,
        columns: Sequence[tuple[Column, Any]],
        *,
        crossed: bool = False,
        of_gaps: bool = False,
        flagged: Collection[int] = (),
        **options: Any,
    ) -> Table:
        """A row for everyone and for each group. Each column comes with its values by slice.

        A table `of_gaps` has only the groups that have a baseline.
        """
        positions, left_out = self.listed(crossed=crossed, first=flagged)
        positions = [
            i for i in (positions if crossed else [0, *positions]) if not of_gaps or self.baselines[i] >= 0
        ]
        filled = [
            (column, cells)
            for column, values in columns
            if any(map(_defined, cells := values.tolist() if isinstance(values, np.ndarray) else values))
        ]
        rows = [
            {"name": self.name(i), **self.slices.labels[i]}
            | {"finding": i in flagged}
            | {column.key: cells[i] for column, cells in filled}
            for i in positions
            if filled
        ]
        heads = [GROUP, *(column for column, _ in filled)]
        return Table(heads, rows, title=title, left_out=left_out, **options)

    @cached_property
    def _scope(self) -> dict[str, str]:
        return {"model": self.model, "version": ALL, "window": self.window}

    @cached_property
    def _positions(self) -> dict[tuple[str, str], int]:
        return {(own["attribute"], own["group"]): i for i, own in enumerate(self.slices.labels)}


def short_name(rate: str) -> str:
    """
    >>> short_name("tpr:cat"), short_name("selection"), short_name("mean_error")
    ('TPR for cat', 'Selection', 'Mean error')
    """
    base, _, of_class = rate.partition(":")
    name = base.upper() if base in _INITIALS else base.replace("_", " ").capitalize()
    return name + (f" for {of_class}" if of_class else "")


def rate_units(rate: str) -> tuple[Unit, Unit]:
    """That of the rate, and that of its gaps."""
    return ("share", "points") if rate.partition(":")[0] in RATES else ("amount", "change")


def _defined(cell: Any) -> bool:
    value = cell.value if isinstance(cell, Estimate) else cell
    return bool(value == value)
