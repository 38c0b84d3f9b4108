"""The part of making a page that needs the engine. It is small, as the daemon stops reading meanwhile."""

from collections.abc import Iterator, Sequence
from math import nan

from monitor.arrays import ratio
from monitor.catalogue import Metric, Samples, each
from monitor.engine.model import Model
from monitor.findings.detectors.regression import AMOUNT
from monitor.pages.figures import Figures
from monitor.pages.findings import Told
from monitor.pages.view import View
from monitor.stats import drift
from monitor.stats.reading import Window

DRIFT_KINDS = ("feature_drift", "prediction_drift", "data_quality")
MOST_DISTRIBUTIONS = 6
# Not exported: there would be a series for every group and bin.
_GROUP_DISTRIBUTION = Metric("group_distribution", "A drifted group's share in each bin.")


def view_of(model: Model, window: Window, figures: Figures, findings: Sequence[Told], time: int) -> View:
    name = window.labels["window"]
    [(_, amount)] = model.book.state.measured.get(AMOUNT.name, [({}, model.config.fairness.amount or nan)])
    parts = figures, window.slices, window.baselines, findings
    return View(model.name, model.config, name, time, *parts, amount=amount)


def page_samples(window: Window, findings: Sequence[Told]) -> Iterator[Samples]:
    """The distributions of the groups that drifted, which the population's would hide."""
    sheets = {sheet.column: sheet for sheet in drift.column_sheets(window)}
    drifted = dict.fromkeys(
        (each.subject, each.attribute, each.group)
        for each in findings
        if each.kind in DRIFT_KINDS and each.subject in sheets and each.attribute != "all"
    )
    for column, attribute, group in list(drifted)[:MOST_DISTRIBUTIONS]:
        sheet, who = sheets[column], {"attribute": attribute, "group": group}
        sides = drift.coarse(window, sheet), drift.coarse(window.reference, sheet)
        if sheet.bins is None or who not in window.slices.labels[: len(sides[0])]:
            continue
        for side, table in zip(("current", "reference"), sides, strict=True):
            counts = table[window.slices.labels.index(who)]
            if counts.sum() >= window.min_count:
                labels = {**window.labels, **who, "column": column, "side": side}
                bins = each("bin", sheet.bins.coarse_names)
                yield Samples(_GROUP_DISTRIBUTION, ratio(counts, counts.sum()), labels, bins)
