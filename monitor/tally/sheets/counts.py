"""Decisions, outcomes, and how often the same people recur among them."""

from collections.abc import Callable, Iterator

import numpy as np

from monitor.arrays import Ints
from monitor.config.model import ModelConfig
from monitor.ledger.records import Rows
from monitor.tally.sheet import Entries, Fitted, Pace, Sheet, weighted

# The columns of a binary model's `outcomes`.
OUTCOMES = ("tn", "fp", "fn", "tp")
SKETCH_WIDTH = 512


def outcome(rows: Rows, classes: int = 2) -> Ints:
    """The position in a table of labels by decisions. Regression has one class."""
    return (classes * rows.label * (classes > 1) + rows.decision).astype(np.int64)


def outcome_sheets(config: ModelConfig, column: Callable[[Rows], Ints], prefix: str = "") -> Iterator[Sheet]:
    width = config.class_count**2
    kinds = {"outcomes": (width, lambda rows: Entries(column(rows)))}
    if config.fields.weight:
        kinds["weights"] = 2 * width, lambda rows: weighted(rows, column(rows), width)
    for name, (size, entries) in kinds.items():
        yield Sheet(prefix + name, size, entries, "labelled", "known", pace=Pace.MINUTES)


def sheets(config: ModelConfig, fitted: Fitted) -> Iterator[Sheet]:
    classes = config.class_count
    yield Sheet("decisions", classes, _decisions, "predicted", pace=Pace.MINUTES)
    yield from outcome_sheets(config, lambda rows: outcome(rows, classes))
    if config.fields.entity:
        yield Sheet("people", SKETCH_WIDTH, _people, "predicted", depth="population", pace=Pace.MINUTES)
        yield Sheet("labelled_people", SKETCH_WIDTH, _people, "labelled", "known", "population", Pace.MINUTES)


def _decisions(rows: Rows) -> Entries:
    return Entries(rows.decision.astype(np.int64))


def _people(rows: Rows) -> Entries:
    """A signed sketch: the sum of its squares estimates the sum over people of their squared counts."""
    return Entries(rows.entity % SKETCH_WIDTH, rows.entity // SKETCH_WIDTH % 2 * 2 - 1)
