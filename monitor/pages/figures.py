"""Looks values up in the samples that /metrics is made of, without walking through all of them."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from monitor.arrays import Floats
from monitor.catalogue import Samples
from monitor.tally.slices import SliceList


class Figures:
    """Metrics go by their names without `gapwatch_`. A label that a metric lacks is not asked of it."""

    def __init__(self, samples: Iterable[Samples]) -> None:
        self._tables: dict[tuple[str, str | None], list[Samples]] = {}
        self.add(samples)

    def add(self, samples: Iterable[Samples]) -> None:
        for table in samples:
            name = table.metric.name.removeprefix("gapwatch_")
            self._tables.setdefault((name, table.labels.get("model")), []).append(table)

    def series(self, name: str, **labels: str) -> list[tuple[dict[str, str], float]]:
        return [each for table in self._find(name, labels) for each in table if _fits(each[0], labels)]

    def total(self, name: str, **labels: str) -> float:
        """NaN where there is no series."""
        values = [value for _, value in self.series(name, **labels)]
        return sum(values) if values else np.nan

    def choices(self, name: str, label: str, /, **labels: str) -> list[str]:
        """The values that a label takes, in the metric's order."""
        parts = (
            part for each in self._find(name, labels) for part in (each.labels, *each.columns, *each.rows)
        )
        return list(dict.fromkeys(part[label] for part in parts if label in part))

    def by_slice(self, name: str, slices: SliceList, /, **labels: str) -> Floats:
        """[slice], for labels that leave one series to each slice."""
        found = np.full(len(slices), np.nan)
        for table in self._find(name, labels):
            column = next((i for i, own in enumerate(table.columns) if _fits(own, labels)), None)
            if column is None:
                continue
            values = np.asarray(table.values, dtype=float).reshape(-1, len(table.columns))[:, column]
            if table.rows == slices.labels[: len(values)]:
                found[: len(values)] = values
                continue
            positions = {(own["attribute"], own["group"]): i for i, own in enumerate(slices.labels)}
            for row, value in zip(table.rows, values, strict=True):
                own = {**table.labels, **row}
                if _fits(row, labels) and (key := (own["attribute"], own["group"])) in positions:
                    found[positions[key]] = value
        return found

    def _find(self, name: str, labels: Mapping[str, str]) -> Iterator[Samples]:
        for model in {None, labels.get("model")}:
            yield from (each for each in self._tables.get((name, model), ()) if _fits(each.labels, labels))


def _fits(own: Mapping[str, str], wanted: Mapping[str, str]) -> bool:
    return all(wanted.get(label, value) == value for label, value in own.items())
