"""A regression model's outputs and errors, as exact sums of their powers."""

from collections.abc import Iterator

import numpy as np

from monitor.config.model import ModelConfig
from monitor.ledger.records import Rows
from monitor.tally.sheet import Entries, Fitted, Pace, Sheet
from monitor.tally.sums import DIGITS, exact


def sheets(config: ModelConfig, fitted: Fitted) -> Iterator[Sheet]:
    if config.task == "regression":
        yield Sheet("outputs", 2 * DIGITS, _outputs, "predicted", pace=Pace.MINUTES)
        yield Sheet("errors", 4 * DIGITS, _errors, "labelled", "known", pace=Pace.MINUTES)


def _outputs(rows: Rows) -> Entries:
    return exact(rows.score, rows.score**2)


def _errors(rows: Rows) -> Entries:
    error = rows.score - rows.label
    return exact(error, np.abs(error), error**2, error**4)
