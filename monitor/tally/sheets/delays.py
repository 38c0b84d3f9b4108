"""How long labels take: by when they came, and by when their predictions were made."""

from collections.abc import Iterator

import numpy as np

from monitor.arrays import Ints
from monitor.config.model import ModelConfig
from monitor.ledger.records import Rows
from monitor.tally.sheet import Entries, Fitted, Sheet, weighted
from monitor.tally.sheets.counts import outcome
from monitor.times import DAY, HOUR, MINUTE, SECOND

DELAY_BOUNDS = (
    *(SECOND, MINUTE, 10 * MINUTE),
    *(hours * HOUR for hours in (1, 3, 6, 12)),
    *(days * DAY for days in (1, 2, 3, 5, 7, 10, 14, 21, 30, 45, 60, 90, 135, 180, 270, 365, 550, 730)),
)
DELAY_BINS = len(DELAY_BOUNDS) + 1


def cohort_classes(config: ModelConfig) -> int:
    """Only a binary model's outcomes are told apart: a table for each delay would be too wide."""
    return 2 if config.task == "binary" else 1


def sheets(config: ModelConfig, fitted: Fitted) -> Iterator[Sheet]:
    classes = cohort_classes(config)

    def delays(rows: Rows) -> Entries:
        """For each class of real label a histogram, and at the end the sum of all delays in seconds."""
        own = _bin(rows) + DELAY_BINS * (rows.label == 1) * (classes - 1)
        columns = np.stack([own, np.full(len(rows), classes * DELAY_BINS)], axis=1)
        amounts = np.stack([np.ones_like(own), (rows.known - rows.made) // SECOND], axis=1)
        return Entries(np.where(rows.assumed[:, None], -1, columns), amounts)

    def cohort_column(rows: Rows) -> Ints:
        """A table of outcomes for each bin of delay, and one more for default labels."""
        table = np.where(rows.assumed, DELAY_BINS, _bin(rows))
        return np.asarray(table * classes**2 + (outcome(rows) if classes > 1 else 0))

    yield Sheet("delays", classes * DELAY_BINS + 1, delays, "labelled", "known", "groups")
    width = (DELAY_BINS + 1) * classes**2
    yield Sheet("cohorts", width, lambda rows: Entries(cohort_column(rows)), "labelled", "made", "groups")
    if config.fields.weight:
        yield Sheet(
            "cohort_weights",
            2 * width,
            lambda rows: weighted(rows, cohort_column(rows), width),
            "labelled",
            depth="groups",
        )


def _bin(rows: Rows) -> Ints:
    return np.searchsorted(DELAY_BOUNDS, rows.known - rows.made)
