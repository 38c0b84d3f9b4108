"""Every rate by group, and the counts behind them."""

from typing import Any

import numpy as np

from monitor.pages.blocks import Block, Column, Section
from monitor.pages.view import View, rate_units, short_name


def section(view: View) -> Section | None:
    if view.sizes[0] == 0 and view.labelled[0] == 0:
        return None
    sizes = [
        (Column("predictions", "Predictions", "count"), view.sizes),
        (Column("labelled", "Labelled", "count"), view.labelled),
    ]
    by_class: dict[str, list[tuple[Column, Any]]] = {"": []}
    for rate in view.choices("rate", "rate"):
        base, _, of_class = rate.partition(":")
        column = Column(rate, short_name(base), rate_units(rate)[0])
        by_class.setdefault(of_class, []).append((column, view.estimates("rate", rate=rate)))
    for outcome in view.choices("confusion", "outcome"):
        base, _, of_class = outcome.partition(":")
        if of_class:
            column = Column(outcome, base.upper(), "count")
            by_class[of_class].append((column, view.values("confusion", outcome=outcome)))
    overall = by_class.pop("")
    counts = [
        *(
            (Column(it, it.upper(), "count"), view.values("confusion", outcome=it))
            for it in view.choices("confusion", "outcome")
            if view.config.task == "binary"
        ),
        (Column("f1", "F1", "number"), view.values("f1")),
        (Column("roc_auc", "ROC AUC", "number"), view.values("roc_auc")),
    ]
    withheld = np.nansum(view.values("withheld"))
    note = "A dash is a value that is undefined" + (
        ", or withheld as too few people are in it." if withheld else "."
    )
    blocks: list[Block] = [
        view.table("By group", [*sizes, *overall], note=note),
        *(view.table(f"Class {name}", columns, folded=True) for name, columns in by_class.items()),
        view.table("By intersection", [*sizes, *overall], crossed=True, folded=True),
        view.table("Confusion counts", counts, folded=True),
    ]
    return Section(
        "rates",
        "Rates",
        "With 95% intervals. Predictions count when they were made, and labels when they became known."
        if view.time
        else "With 95% intervals.",
        blocks,
    )
