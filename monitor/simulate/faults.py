"""The catalogue of faults. Each gives the new values of the columns that it changes.

polars is not imported, because `gapwatch --help` reads this catalogue.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from monitor.simulate.population import NUMERIC, SMALL_ATTRIBUTE, SMALL_GROUP

if TYPE_CHECKING:
    from polars import DataFrame, Series

    Columns = dict[str, Series]

# The share of positives, whose scores are Beta(3, 2), at or above 0.5; by symmetry also the TNR.
FAIR_TPR = 11 / 16


@dataclass(frozen=True)
class Fault:
    description: str
    # The rows have a column `luck`, uniform on [0, 1) and independent of the rest.
    change: Callable[[DataFrame], Columns]


FAULTS: dict[str, Fault] = {}


def _fault(change: Callable[[DataFrame], Columns]) -> Callable[[DataFrame], Columns]:
    FAULTS[change.__name__.replace("_", "-")] = Fault(change.__doc__ or "", change)
    return change


def _small(rows: DataFrame) -> Series:
    return rows[SMALL_ATTRIBUTE] == SMALL_GROUP


def _mirror_scores(rows: DataFrame, label: int, points: float) -> Columns:
    """Turn right decisions on one class of the small group into wrong ones."""
    right = (rows["label"] == label) & ((rows["score"] >= 0.5) == bool(label))
    hit = _small(rows) & right & (rows["luck"] < points / FAIR_TPR)
    return {"score": (1 - rows["score"]).round(6).zip_with(hit, rows["score"])}


def _shift(rows: DataFrame, name: str, deviations: float) -> Series:
    return (rows[name] + deviations * NUMERIC[name][1]).round(2)


@_fault
def tpr_drop(rows: DataFrame) -> Columns:
    """The true positive rate falls by 0.20 in a group of 6%."""
    return _mirror_scores(rows, label=1, points=0.20)


@_fault
def fpr_rise(rows: DataFrame) -> Columns:
    """The false positive rate rises by 0.20 in a group of 6%."""
    return _mirror_scores(rows, label=0, points=0.20)


@_fault
def feature_shift(rows: DataFrame) -> Columns:
    """Income falls by 0.75 standard deviations in a group of 6%."""
    return {"income": _shift(rows, "income", -0.75).zip_with(_small(rows), rows["income"])}


@_fault
def missing_feature(rows: DataFrame) -> Columns:
    """Savings stops arriving."""
    return {"savings": rows["savings"].clear(rows.height)}


@_fault
def gross_break(rows: DataFrame) -> Columns:
    """Debt rises by 1.5 standard deviations for everyone, a PSI of about 2."""
    return {"debt": _shift(rows, "debt", 1.5)}


@_fault
def new_category(rows: DataFrame) -> Columns:
    """A tenth of the events come through a channel that the reference never saw."""
    return {"channel": rows["channel"].clone().set(rows["luck"] < 0.1, "partner")}


@_fault
def flipped_labels(rows: DataFrame) -> Columns:
    """In a group of 6%, every label is the opposite of the truth."""
    return {"label": (1 - rows["label"]).zip_with(_small(rows), rows["label"])}


@_fault
def correlated_features(rows: DataFrame) -> Columns:
    """Amount and rent become correlated at 0.9, while each keeps its distribution."""
    amount, rent = ((rows[name] - NUMERIC[name][0]) / NUMERIC[name][1] for name in ("amount", "rent"))
    mean, deviation = NUMERIC["rent"]
    return {"rent": (mean + deviation * (0.9 * amount + (1 - 0.9**2) ** 0.5 * rent)).round(2)}


@_fault
def group_vanishes(rows: DataFrame) -> Columns:
    """The attribute of a group of 6% stops arriving."""
    return {SMALL_ATTRIBUTE: rows[SMALL_ATTRIBUTE].clone().set(_small(rows), None)}


@_fault
def labels_stop(rows: DataFrame) -> Columns:
    """Predictions get no more labels."""
    return {"label": rows["label"].clear(rows.height)}
