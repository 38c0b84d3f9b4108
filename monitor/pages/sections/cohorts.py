"""Rates by when the prediction was made, which says when trouble began however late the labels are."""

from typing import Any

import numpy as np

from monitor.pages.blocks import Block, Column, Curve, Estimate, Section, Table
from monitor.pages.numbers import tick
from monitor.pages.sections.timeline import gap_curves
from monitor.pages.view import View, short_name
from monitor.times import spell

SHOWN, MOST = 3, 24
RATES = ("selection", "tpr", "fpr", "ppv", "prevalence")


def section(view: View) -> Section | None:
    if len(view.cohorts) < 2:
        return None
    times = [float(each.time) for each in view.cohorts]
    complete = np.array([each.values("label_coverage_ratio") for each in view.cohorts])
    width = view.cohorts[1].time - view.cohorts[0].time
    curves = [
        Curve(
            times,
            list(map(Estimate, complete[:, i].tolist())),
            "share",
            title=view.name(i),
            note="Labelled so far",
            finding=i in view.about("label_coverage"),
        )
        for i in dict.fromkeys([0, *view.about("label_coverage")])
    ]
    rates = [rate for rate in view.judged if any(each.measures(rate) for each in view.cohorts)]
    gaps = gap_curves(view, view.cohorts, "gap", "fairness_gap", rates)
    blocks: list[Block] = [*curves, *sorted(gaps, key=lambda curve: not curve.finding)[:MOST]]
    # With prompt labels, a report's plots over time show the same.
    repeats = view.steps and view.values("label_delay_seconds", statistic="p90")[0] < width / 4000
    for block in blocks[0 if repeats else SHOWN :]:
        block.folded = True
    flagged = [i for i in view.about("fairness_gap", "label_coverage") if view.slices.depth[i] == 1]
    return Section(
        "cohorts",
        "Cohorts",
        f"Predictions by when they were made, {spell(width)} at a time, with every label that they have by "
        "now. While a cohort is incomplete, its rates lean towards the outcome that is reported sooner.",
        [*blocks, *(_table(view, i) for i in [0, *flagged[:SHOWN]])],
    )


def _table(view: View, position: int) -> Table:
    columns = [
        Column("start", "Made from"),
        Column("predictions", "Predictions", "count"),
        Column("complete", "Labelled so far", "share"),
    ]
    rows: list[dict[str, Any]] = [
        {
            "start": tick(each.time, "time"),
            **view.slices.labels[position],
            "predictions": float(each.sizes[position]),
            "complete": float(each.values("label_coverage_ratio")[position]),
        }
        for each in view.cohorts
    ]
    for rate in dict.fromkeys([*RATES, *view.judged]):
        cells = [each.estimates("rate", rate=rate)[position] for each in view.cohorts]
        if not np.isnan([cell.value for cell in cells]).all():
            columns.append(Column(rate, short_name(rate), "share"))
            for row, cell in zip(rows, cells, strict=True):
                row[rate] = cell
    title = f"Cohorts of {view.name(position) if position else 'everyone'}"
    return Table(columns, rows[::-1], title=title, folded=True)
