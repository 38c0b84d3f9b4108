"""How a metric is declared, and the form in which the core hands its values over.

Each metric is declared once, beside the code that computes it. The exposition, the reference docs, the
rules and the dashboards all read these declarations.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

# The labels of a statistic, before its own.
SLICE_LABELS = ("model", "version", "window", "attribute", "group")


@dataclass(frozen=True)
class Metric:
    name: str
    help: str
    labels: tuple[str, ...] = ()
    type: Literal["gauge", "counter", "histogram"] = "gauge"


METRICS: dict[str, Metric] = {}


def declare(
    name: str, help: str, *labels: str, type: Literal["gauge", "counter", "histogram"] = "gauge"
) -> Metric:
    metric = METRICS[f"gapwatch_{name}"] = Metric(f"gapwatch_{name}", help, labels, type)
    return metric


def statistic(name: str, help: str, *labels: str) -> Metric:
    """Declare a gauge that has one value per window and group."""
    return declare(name, help, *SLICE_LABELS, *labels)


@dataclass(frozen=True)
class Samples:
    """A table of one metric's values. NaN means undefined, and is left out.

    A value's labels are `labels`, its row's and its column's. A histogram's columns are its `le` bounds,
    cumulative, and then one column without labels for the sum.
    """

    metric: Metric
    values: ArrayLike
    labels: Mapping[str, str] = field(default_factory=dict)
    rows: Sequence[Mapping[str, str]] = ({},)
    columns: Sequence[Mapping[str, str]] = ({},)

    def __iter__(self) -> Iterator[tuple[dict[str, str], float]]:
        table = np.asarray(self.values, dtype=float).reshape(len(self.rows), len(self.columns)).tolist()
        for row, values in zip(self.rows, table, strict=True):
            for column, value in zip(self.columns, values, strict=True):
                if value == value:
                    yield {**self.labels, **row, **column}, value


def each(label: str, values: Sequence[str]) -> list[dict[str, str]]:
    """Rows or columns that differ in one label."""
    return [{label: value} for value in values]
