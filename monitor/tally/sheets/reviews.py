"""What else was decided about a prediction: by a reviewer, and for its counterfactual twins."""

from collections.abc import Iterator

import numpy as np

from monitor.arrays import Ints
from monitor.config.model import ModelConfig
from monitor.ledger.records import Rows
from monitor.tally.sheet import Entries, Fitted, Pace, Sheet
from monitor.tally.sheets.counts import outcome_sheets


def sheets(config: ModelConfig, fitted: Fitted) -> Iterator[Sheet]:
    if config.fields.decision:
        yield Sheet("reviews", 4, _reviews, "predicted", pace=Pace.MINUTES)
        yield from outcome_sheets(
            config, lambda rows: 2 * rows.label.astype(np.int64) + _final(rows), "reviewed_"
        )
    if config.fields.twin:
        yield Sheet("twins", 2, _twins, "predicted", depth="groups")


def _final(rows: Rows) -> Ints:
    """Where no one has reviewed it, the model's decision stands."""
    return np.where(np.isnan(rows.final), rows.decision, rows.final).astype(np.int64)


def _reviews(rows: Rows) -> Entries:
    """[the model's decision, the final one]"""
    return Entries(2 * rows.decision.astype(np.int64) + _final(rows))


def _twins(rows: Rows) -> Entries:
    return Entries(None, np.stack([rows.twins, rows.flips], axis=1))
