"""Counterfactual pairs: the same case again, with only a protected attribute changed."""

from monitor.pages.blocks import Column, Section
from monitor.pages.view import View


def section(view: View) -> Section:
    columns = [
        (Column("pairs", "Pairs", "count"), view.values("twin_pairs")),
        (Column("flipped", "Decision flips", "share"), view.estimates("twin_flip_ratio")),
    ]
    return Section(
        "twins",
        "Counterfactual twins",
        "How often the decision changes when only a protected attribute does, with 95% intervals. Twins "
        "count in no other figure.",
        [view.table("By group", columns)],
    )
