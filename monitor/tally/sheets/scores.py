"""A binary model's scores beside its labels: for the ROC curve, calibration, and estimates without labels."""

from collections.abc import Iterator

import numpy as np

from monitor.config.model import ModelConfig
from monitor.ledger.records import Rows
from monitor.tally.bins import FINE_SCORE, NumericBins, binned, with_edges
from monitor.tally.sheet import Entries, Fitted, Pace, Sheet, fixed, weighted
from monitor.tally.sheets.counts import outcome

RELIABILITY_BINS = 10
# Squares of a rare event's scores would round to 0 in the usual fixed point.
RELIABILITY_SCALE = 256


def score_bins(config: ModelConfig, fitted: Fitted) -> NumericBins | None:
    """The fine bins with an edge at the threshold, or None if the reference has no scores."""
    fine = fitted.get(FINE_SCORE)
    if not isinstance(fine, NumericBins) or not fine.edges:
        return None
    cut = config.cut if config.high_score == "positive" else np.nextafter(config.cut, np.inf).item()
    return with_edges(fine, [cut])


def sheets(config: ModelConfig, fitted: Fitted) -> Iterator[Sheet]:
    if config.task != "binary":
        return
    yield _reliability(config)
    if bins := score_bins(config, fitted):
        yield _scored_outcomes(config, bins)
        yield from _for_estimates(config, bins)


def _scored_outcomes(config: ModelConfig, bins: NumericBins) -> Sheet:
    """The score's histogram for negative labels, and then for positive ones; weighted, if any are."""

    def entries(rows: Rows) -> Entries:
        columns = rows.label.astype(np.int64) * bins.width + binned(rows, FINE_SCORE, bins)
        return Entries(columns, fixed(rows.weight) if config.fields.weight else None)

    definition = repr((bins, bool(config.fields.weight)))
    return Sheet(
        "scored_outcomes", 2 * bins.width, entries, "labelled", "known", definition=definition, bins=bins
    )


def _for_estimates(config: ModelConfig, bins: NumericBins) -> Iterator[Sheet]:
    """Histograms by decision, which may say more than the score does; and the same by label."""
    width = 4 * bins.width

    def scores(rows: Rows) -> Entries:
        return Entries(rows.decision.astype(np.int64) * bins.width + binned(rows, FINE_SCORE, bins))

    def labelled(rows: Rows) -> Entries:
        columns = outcome(rows) * bins.width + binned(rows, FINE_SCORE, bins)
        return weighted(rows, columns, width) if config.fields.weight else Entries(columns)

    yield Sheet("scores", 2 * bins.width, scores, "predicted", depth="groups", definition=repr(bins))
    yield Sheet(
        "labelled_scores",
        2 * width if config.fields.weight else width,
        labelled,
        "labelled",
        depth="groups",
        # Without the criterion, only its reference is read.
        pace=Pace.HOURS if "calibration" in config.fairness.criteria else Pace.DAYS,
        definition=repr(bins),
    )


def _reliability(config: ModelConfig) -> Sheet:
    """[label, rows | weight | scores | their squares, bin], then the rows whose score is no probability."""
    width = 2 * 4 * RELIABILITY_BINS

    def entries(rows: Rows) -> Entries:
        chance = rows.score if config.high_score == "positive" else 1 - rows.score
        usable = (chance >= 0) & (chance <= 1)
        chance = np.where(usable, chance, 0)
        own = np.searchsorted(np.linspace(0, 1, RELIABILITY_BINS + 1)[1:-1], chance)
        columns = (4 * rows.label.astype(np.int64)[:, None] + np.arange(4)) * RELIABILITY_BINS + own[:, None]
        weight = RELIABILITY_SCALE * rows.weight
        sums = (fixed(each) for each in (weight, weight * chance, weight * chance**2))
        amounts = np.stack([np.ones(len(rows), dtype=np.int64), *sums], axis=1)
        columns[~usable] = -1
        columns[~usable & ~np.isnan(rows.score), 0] = width
        return Entries(columns, amounts)

    return Sheet("reliability", width + 1, entries, "labelled", "known", "groups")
