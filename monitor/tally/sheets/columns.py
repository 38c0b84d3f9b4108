"""The histograms that are watched for drift: the score's, and each feature's."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from monitor.config.model import ModelConfig
from monitor.decode.events import FEATURE
from monitor.ledger.records import Rows
from monitor.tally.bins import SCORE, Bins, binned
from monitor.tally.sheet import Entries, Fitted, Pace, Sheet


def sheets(config: ModelConfig, fitted: Fitted) -> Iterator[Sheet]:
    for name in (SCORE, *config.features):
        if isinstance(bins := fitted.get(name), Bins):
            yield Sheet(
                f"column:{name}",
                bins.width,
                partial(_histogram, name, bins),
                "predicted" if name == SCORE else "fresh",
                depth="intersections" if name == SCORE or config.drift.intersections else "groups",
                pace=Pace.MINUTES,
                definition=repr(bins),
                fitted_on=name,
                column=name,
                bins=bins,
            )
    if names := [FEATURE + name for name in config.features if name not in fitted]:
        entries = partial(_missing, names)
        yield Sheet("unbinned", len(names) + 1, entries, "fresh", depth="groups", definition=repr(names))


def _histogram(name: str, bins: Bins, rows: Rows) -> Entries:
    return Entries(binned(rows, name, bins))


def _missing(names: list[str], rows: Rows) -> Entries:
    """Until features have bins: how many predictions there were, and how many lacked each."""
    amounts = np.ones((len(rows), len(names) + 1), dtype=np.int64)
    for position, name in enumerate(names, 1):
        if name in rows.features.columns:
            amounts[:, position] = rows.features[name].is_null().to_numpy()
    return Entries(None, amounts)
