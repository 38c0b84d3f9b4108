"""The catalogue of sheets. One file per family."""

from collections.abc import Callable, Iterator

from monitor.config.model import ModelConfig
from monitor.tally.sheet import Fitted, Sheet
from monitor.tally.sheets import columns, counts, delays, details, joint, moments, reviews, scores

CATALOGUE: list[Callable[[ModelConfig, Fitted], Iterator[Sheet]]] = [
    counts.sheets,
    delays.sheets,
    columns.sheets,
    scores.sheets,
    joint.sheets,
    details.sheets,
    reviews.sheets,
    moments.sheets,
]


def sheets_for(config: ModelConfig, fitted: Fitted) -> dict[str, Sheet]:
    """The sheets that can be kept, given what has been fitted on the reference so far."""
    return {sheet.name: sheet for entry in CATALOGUE for sheet in entry(config, fitted)}
