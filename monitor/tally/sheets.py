"""The catalogue of sheets."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial

import numpy as np

from monitor.arrays import Ints
from monitor.config.model import ModelConfig
from monitor.decode.events import FEATURE
from monitor.ledger.records import Rows
from monitor.tally.bins import Bins, NumericBins, with_edges
from monitor.tally.sheet import Entries, Pace, Sheet, fixed
from monitor.times import DAY, HOUR, MINUTE, SECOND

# The columns of the `outcomes` sheet: 2 * label + decision.
OUTCOMES = ("tn", "fp", "fn", "tp")
DELAY_BOUNDS = (
    SECOND,
    MINUTE,
    10 * MINUTE,
    HOUR,
    6 * HOUR,
    *(days * DAY for days in (1, 3, 7, 14, 30, 90, 180, 365, 730)),
)
SKETCH_WIDTH = 512
# The reference's finer bins for the score, beside the ones that it has as a column.
FINE_SCORE = "score:fine"


def outcome(rows: Rows) -> Ints:
    return (2 * rows.label + rows.decision).astype(np.int64)


def _decisions(config: ModelConfig, bins: Mapping[str, Bins]) -> Iterator[Sheet]:
    yield Sheet(
        "decisions", 2, lambda rows: Entries(rows.decision.astype(np.int64)), "predicted", pace=Pace.MINUTES
    )


def _outcomes(config: ModelConfig, bins: Mapping[str, Bins]) -> Iterator[Sheet]:
    def weights(rows: Rows) -> Entries:
        return Entries(outcome(rows)[:, None] + np.array([0, 4]), fixed(rows.weight[:, None] ** [1, 2]))

    yield Sheet("outcomes", 4, lambda rows: Entries(outcome(rows)), "labelled", "known", pace=Pace.MINUTES)
    if config.fields.weight:
        yield Sheet("weights", 8, weights, "labelled", "known", pace=Pace.MINUTES)


def _delays(config: ModelConfig, bins: Mapping[str, Bins]) -> Iterator[Sheet]:
    """A histogram of how long real labels took, and then the sum of it in seconds."""
    total = len(DELAY_BOUNDS) + 1

    def entries(rows: Rows) -> Entries:
        delay = rows.known - rows.made
        columns = np.stack([np.searchsorted(DELAY_BOUNDS, delay), np.full(len(rows), total)], axis=1)
        amounts = np.stack([np.ones_like(delay), delay // SECOND], axis=1)
        return Entries(np.where(rows.assumed[:, None], -1, columns), amounts)

    yield Sheet("delays", total + 1, entries, "labelled", "known", depth="groups")


def _people(config: ModelConfig, bins: Mapping[str, Bins]) -> Iterator[Sheet]:
    """A signed sketch: the sum of its squares estimates the sum over people of their squared counts."""

    def entries(rows: Rows) -> Entries:
        return Entries(rows.entity % SKETCH_WIDTH, rows.entity // SKETCH_WIDTH % 2 * 2 - 1)

    if config.fields.entity:
        yield Sheet("people", SKETCH_WIDTH, entries, "predicted", depth="population", pace=Pace.MINUTES)
        yield Sheet("labelled_people", SKETCH_WIDTH, entries, "labelled", "known", "population", Pace.MINUTES)


def _columns(config: ModelConfig, bins: Mapping[str, Bins]) -> Iterator[Sheet]:
    def feature(name: str, rows: Rows) -> Entries:
        if FEATURE + name not in rows.features.columns:
            return Entries(np.full(len(rows), bins[name].width - 1))
        return Entries(bins[name].assign(rows.features[FEATURE + name]))

    if score := bins.get("score"):
        yield Sheet(
            "column:score",
            score.width,
            lambda rows: Entries(score.assign(rows.score)),
            "predicted",
            pace=Pace.MINUTES,
            definition=repr(score),
            column="score",
            bins=score,
        )
    for name in config.features:
        if name in bins:
            yield Sheet(
                f"column:{name}",
                bins[name].width,
                partial(feature, name),
                "fresh",
                depth="intersections" if config.drift.intersections else "groups",
                pace=Pace.MINUTES,
                definition=repr(bins[name]),
                column=name,
                bins=bins[name],
            )


def _unbinned(config: ModelConfig, bins: Mapping[str, Bins]) -> Iterator[Sheet]:
    """Until features have bins: how many predictions there were, and how many lacked each."""
    names = [FEATURE + name for name in config.features if name not in bins]

    def entries(rows: Rows) -> Entries:
        amounts = np.ones((len(rows), len(names) + 1), dtype=np.int64)
        for position, name in enumerate(names, 1):
            if name in rows.features.columns:
                amounts[:, position] = rows.features[name].is_null().to_numpy()
        return Entries(None, amounts)

    if names:
        yield Sheet("unbinned", len(names) + 1, entries, "fresh", depth="groups", definition=repr(names))


def score_bins(config: ModelConfig, bins: Mapping[str, Bins]) -> NumericBins | None:
    """The fine bins with an edge at the threshold, or None if the reference has no scores."""
    fine = bins.get(FINE_SCORE)
    if not isinstance(fine, NumericBins) or not fine.edges:
        return None
    return with_edges(
        fine, [config.cut if config.high_score == "positive" else np.nextafter(config.cut, np.inf).item()]
    )


def _scored_outcomes(config: ModelConfig, bins: Mapping[str, Bins]) -> Iterator[Sheet]:
    """The score's fine histogram for negative labels, and then for positive ones; weighted, if any are."""
    if fine := score_bins(config, bins):
        yield Sheet(
            "scored_outcomes",
            2 * fine.width,
            lambda rows: Entries(
                rows.label.astype(np.int64) * fine.width + fine.assign(rows.score),
                fixed(rows.weight) if config.fields.weight else None,
            ),
            "labelled",
            "known",
            definition=repr((fine, bool(config.fields.weight))),
            bins=fine,
        )


CATALOGUE: list[Callable[[ModelConfig, Mapping[str, Bins]], Iterator[Sheet]]] = [
    _decisions,
    _outcomes,
    _delays,
    _people,
    _columns,
    _unbinned,
    _scored_outcomes,
]


def sheets_for(config: ModelConfig, bins: Mapping[str, Bins]) -> dict[str, Sheet]:
    """The sheets that can be kept, given the columns that have bins so far."""
    return {sheet.name: sheet for entry in CATALOGUE for sheet in entry(config, bins)}
